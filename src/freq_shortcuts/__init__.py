"""Find the frequency shortcuts that an image classifier has learned.

The names are those of `api`, which is imported on first use, because importing torch takes seconds.
"""

from typing import TYPE_CHECKING, Any

from freq_shortcuts.utils.errors import AuditWarning, InputError
from freq_shortcuts.utils.version import VERSION as __version__

if TYPE_CHECKING:
    from freq_shortcuts.api import *  # noqa: F403
    from freq_shortcuts.report import plot  # noqa: F401

__all__ = ["AuditWarning", "InputError", "__version__"]
__all__ += """
    adcs apply_mask audit balancing_weights compare dominant_frequency_maps frequency_scores inspect
    judge load load_model open_images plot refit remedy_for AuditResult AuditSettings Candidate
    Classifier Comparison Control Cue DfmX Erase FrequencyScores Inspection LabelResults
    Preprocessing Scatter Shift Swap
""".split()


def __getattr__(name: str) -> Any:
    """Return a name of the library, and import the module that holds it only now."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from freq_shortcuts import api

    if name == "plot":  # matplotlib is slow to import too
        from freq_shortcuts.report import plot

        return plot
    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
