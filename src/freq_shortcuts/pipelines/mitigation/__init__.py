"""Audit, train with a remedy, audit afresh, and compare."""

from freq_shortcuts.pipelines.mitigation.pipeline import create_pipeline

__all__ = ["create_pipeline"]
