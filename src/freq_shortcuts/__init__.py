"""Find the frequency shortcuts that an image classifier has learned.

Names are imported on first use, because importing torch takes seconds.
"""

import importlib
from typing import TYPE_CHECKING, Any

from freq_shortcuts.base.errors import AuditWarning, InputError
from freq_shortcuts.base.version import VERSION as __version__

if TYPE_CHECKING:
    from freq_shortcuts.api import (
        adcs,
        audit,
        compare,
        frequency_scores,
        load,
        load_model,
        open_images,
    )
    from freq_shortcuts.auditing.comparison import Comparison
    from freq_shortcuts.auditing.result import AuditResult
    from freq_shortcuts.auditing.settings import AuditSettings
    from freq_shortcuts.images.preprocessing import Preprocessing
    from freq_shortcuts.mitigating.planning import remedy_for
    from freq_shortcuts.models.classifier import Classifier
    from freq_shortcuts.search.scores import FrequencyScores, dominant_frequency_maps
    from freq_shortcuts.spectrum.filtering import apply_mask
    from freq_shortcuts.training.remedies import DfmX, Drop, Erase, Scatter, Swap

_HOMES = {
    "api": ("adcs", "audit", "compare", "frequency_scores", "load", "load_model", "open_images"),
    "auditing.comparison": ("Comparison",),
    "auditing.result": ("AuditResult",),
    "auditing.settings": ("AuditSettings",),
    "images.preprocessing": ("Preprocessing",),
    "mitigating.planning": ("remedy_for",),
    "models.classifier": ("Classifier",),
    "search.scores": ("FrequencyScores", "dominant_frequency_maps"),
    "spectrum.filtering": ("apply_mask",),
    "training.remedies": ("DfmX", "Drop", "Erase", "Scatter", "Swap"),
}
__all__ = [
    "AuditResult",
    "AuditSettings",
    "AuditWarning",
    "Classifier",
    "Comparison",
    "DfmX",
    "Drop",
    "Erase",
    "FrequencyScores",
    "InputError",
    "Preprocessing",
    "Scatter",
    "Swap",
    "__version__",
    "adcs",
    "apply_mask",
    "audit",
    "compare",
    "dominant_frequency_maps",
    "frequency_scores",
    "load",
    "load_model",
    "open_images",
    "remedy_for",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
