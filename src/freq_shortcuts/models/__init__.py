"""Architectures, loading classifiers, mapping classes to outputs, and evaluating a model."""
