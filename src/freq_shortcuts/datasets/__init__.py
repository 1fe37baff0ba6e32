"""The Kedro datasets of the catalog."""
