"""Kedro pipelines: thin nodes over the science packages."""
