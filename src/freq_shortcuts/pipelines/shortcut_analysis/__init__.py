"""The audit: the three questions, the verdict, and the paper's measures."""

from freq_shortcuts.pipelines.shortcut_analysis.pipeline import create_pipeline

__all__ = ["create_pipeline"]
