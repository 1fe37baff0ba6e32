"""The nodes are the steps that `freq_shortcuts.audit` takes."""

from freq_shortcuts.auditing.calibration import tune_thresholds
from freq_shortcuts.auditing.rating import judge, rate_masks
from freq_shortcuts.auditing.result import gather_result
from freq_shortcuts.auditing.robustness import ShiftedSets, measure_robustness, prepare_shifted
from freq_shortcuts.auditing.searching import choose_masks, compute_adcs, compute_scores, find_masks
from freq_shortcuts.auditing.subject import Subject
from freq_shortcuts.auditing.task import plan_audit
from freq_shortcuts.auditing.transfer import prepare_transfer, rate_transfer
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.planting import PlantingSettings, planted

__all__ = [
    "gather_shifted",
    "measure_robustness",
    "choose_masks",
    "compute_adcs",
    "compute_scores",
    "find_masks",
    "gather_result",
    "judge",
    "plan_audit",
    "prepare_transfer",
    "rate_masks",
    "rate_transfer",
    "tune_thresholds",
]


def gather_shifted(
    subject: Subject,
    shifted: ImageSource | None,
    unplanted: ImageSource,
    planting: PlantingSettings,
) -> ShiftedSets:
    """The user's shifted images, and where shortcuts were planted, the images without them."""
    sources = {} if shifted is None else {"shifted": shifted}
    if planting.plants:
        sources["unplanted"] = planted(unplanted, planting.changed({"plants": ()}), "test")
    return prepare_shifted(subject, sources)
