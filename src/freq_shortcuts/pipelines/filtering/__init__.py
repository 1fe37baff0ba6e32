"""A classifier's answers on band-stop, low-pass and high-pass test sets."""

from freq_shortcuts.pipelines.filtering.pipeline import create_pipeline

__all__ = ["create_pipeline"]
