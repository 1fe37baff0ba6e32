"""The settings of a mitigation."""

from typing import Literal

from pydantic import Field, field_validator

from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.config import Settings, one_or_many

RemedyName = Literal["erase", "scatter", "dfm_x"]
_FINE_TUNING = TrainingSettings(epochs=5, batch_size=32, learning_rate=0.01, schedule="cosine")


class MitigationSettings(Settings):
    """See docs/mitigation.md."""

    remedy: Literal["auto", RemedyName] = "auto"
    share: float | None = Field(default=None, gt=0, le=1)
    classes: tuple[str, ...] | None = None
    mode: Literal["auto", "retrain", "fine_tune", "refit"] = "auto"
    only_these_classes: bool = False  # whether the model's other outputs may be spoiled
    fine_tuning: TrainingSettings = _FINE_TUNING

    _one_or_many = field_validator("classes", mode="before")(one_or_many)

    @field_validator("fine_tuning", mode="before")
    @classmethod
    def _over_the_defaults(cls, changes: object) -> object:
        if isinstance(changes, dict):
            return _FINE_TUNING.model_dump() | changes
        return changes

    @property
    def remedy_name(self) -> RemedyName:
        if self.remedy != "auto":
            return self.remedy
        return "scatter" if self.mode in ("fine_tune", "refit") else "erase"
