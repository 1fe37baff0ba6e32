"""Figures, tables and the HTML page."""

from freq_shortcuts.pipelines.reporting.pipeline import create_pipeline

__all__ = ["create_pipeline"]
