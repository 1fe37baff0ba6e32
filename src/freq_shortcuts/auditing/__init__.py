"""The audit, step by step. The library's `audit` and the Kedro nodes call the same steps."""
