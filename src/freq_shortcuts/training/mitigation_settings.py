"""The settings of a mitigation."""

from typing import Literal

from pydantic import Field, field_validator

from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.config import Settings, one_or_many

RemedyName = Literal["erase", "scatter", "dfm_x"]
_FINE_TUNING = TrainingSettings(epochs=5, batch_size=32, learning_rate=0.01, schedule="cosine")


class MitigationSettings(Settings):
    """How a model's shortcuts are taken away. docs/mitigation.md explains the choices.

    Attributes:
        remedy: how the training images are edited. See `remedy_name` for `auto`.
        share: the chance that the remedy changes an image. None is for the remedy's own default.
        classes: the names of the classes to treat. None leaves the choice to the audit.
        mode: whether the model is trained from the start, fine-tuned, or only its last layer is
            fitted anew.
        only_these_classes: whether the model's other outputs may be spoiled.
        fine_tuning: the training settings for the mode `fine_tune`.
    """

    remedy: Literal["auto", RemedyName] = "auto"
    share: float | None = Field(default=None, gt=0, le=1)
    classes: tuple[str, ...] | None = None
    mode: Literal["auto", "retrain", "fine_tune", "refit"] = "auto"
    only_these_classes: bool = False
    fine_tuning: TrainingSettings = _FINE_TUNING

    _one_or_many = field_validator("classes", mode="before")(one_or_many)

    @field_validator("fine_tuning", mode="before")
    @classmethod
    def _over_the_defaults(cls, changes: object) -> object:
        """Lay a dict of `changes` over the defaults for fine-tuning, and not those for training."""
        if isinstance(changes, dict):
            return _FINE_TUNING.model_dump() | changes
        return changes

    @property
    def remedy_name(self) -> RemedyName:
        """The remedy to use. `auto` is `scatter` for a model that keeps its weights, else `erase`.

        A model that never meets a pattern again keeps its response to it.
        """
        if self.remedy != "auto":
            return self.remedy
        return "scatter" if self.mode in ("fine_tune", "refit") else "erase"
