"""The paper's claims and its open questions."""

from freq_shortcuts.pipelines.reproduction.pipeline import create_pipeline

__all__ = ["create_pipeline"]
