"""Training a classifier, and matching its outputs to the classes."""

from freq_shortcuts.pipelines.training.pipeline import create_pipeline

__all__ = ["create_pipeline"]
