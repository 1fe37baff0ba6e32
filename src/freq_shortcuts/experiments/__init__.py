"""Grids of the paper's experiments: their cells, their cost, and what they compare."""
