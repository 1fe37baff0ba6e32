"""The settings of an audit."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, field_validator

from freq_shortcuts.base.config import Settings, one_or_many
from freq_shortcuts.search.agreement import FEWEST_FREQUENCIES
from freq_shortcuts.search.hfss import HfssSettings
from freq_shortcuts.search.learned import LearnedSettings
from freq_shortcuts.search.scores import Method
from freq_shortcuts.verdicts.thresholds import Rule, Thresholds

SearchName = Literal["contrast", "dfm", "learned", "hfss"]
Protocol = Literal["held_out", "same"]
Among = Literal["mapped", "all"]


class TuningSettings(Settings):
    cases: str | None = None  # a CSV file of labelled cases
    trials: int = Field(default=300, ge=2)
    false_alarms: float = Field(
        default=0.05, ge=0, lt=1
    )  # the share of control masks that may pass


class AuditSettings(Settings):
    """See docs/settings.md."""

    method: Method = "auto"
    budget: PositiveInt | None = None
    check_frequencies: int | None = Field(default=None, ge=FEWEST_FREQUENCIES)
    tops: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        default=(0.01, 0.05, 0.1), min_length=1
    )
    search: tuple[SearchName, ...] = Field(default=("contrast",), min_length=1)
    protocol: Protocol = "held_out"
    images_per_class: int | None = Field(default=None, ge=2)
    heat_maps: bool | None = None  # None: only in a mitigation
    heat_map_norm: float | None = Field(default=None, gt=0)
    illustrated: int = Field(default=30, ge=0)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    stop_near_chance: bool = True
    thresholds: Thresholds | None = None
    paper_rule: Rule = Rule()
    tuning: TuningSettings = TuningSettings()
    learned: LearnedSettings = LearnedSettings()
    hfss: HfssSettings = HfssSettings()

    _one_or_many = field_validator("tops", "search", mode="before")(one_or_many)

    @field_validator("tops", "search")
    @classmethod
    def _each_once(cls, value: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(value))
