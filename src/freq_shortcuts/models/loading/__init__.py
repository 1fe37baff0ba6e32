"""From what a user types to a classifier: libraries, factories, weights and model files."""
