"""Measurements that are too slow for the tests. Run each with `python -m benchmarks.NAME`."""
