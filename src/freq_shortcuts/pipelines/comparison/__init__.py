"""Finished studies side by side."""
