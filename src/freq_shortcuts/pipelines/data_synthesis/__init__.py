"""The synthetic datasets, and shortcuts planted in any images."""
