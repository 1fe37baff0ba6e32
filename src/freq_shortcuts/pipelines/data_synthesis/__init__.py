"""The built-in datasets, and shortcuts planted in any images."""

from freq_shortcuts.pipelines.data_synthesis.pipeline import create_pipeline

__all__ = ["create_pipeline"]
