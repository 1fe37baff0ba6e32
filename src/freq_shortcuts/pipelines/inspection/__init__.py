"""Inspecting images, with no model."""

from freq_shortcuts.pipelines.inspection.pipeline import create_pipeline

__all__ = ["create_pipeline"]
