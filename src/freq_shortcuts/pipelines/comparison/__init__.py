"""Finished studies side by side."""

from freq_shortcuts.pipelines.comparison.pipeline import create_pipeline

__all__ = ["create_pipeline"]
