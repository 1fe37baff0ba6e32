"""The settings of an audit."""

from numbers import Integral
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.auditing.verdicts.tuning import TuningSettings
from freq_shortcuts.paper.agreement import FEWEST_FREQUENCIES
from freq_shortcuts.paper.hfss import HfssSettings
from freq_shortcuts.paper.learned import LearnedSettings
from freq_shortcuts.paper.measures import SearchName
from freq_shortcuts.paper.rule import Rule
from freq_shortcuts.paper.scores import Method
from freq_shortcuts.utils.config import Settings, one_or_many
from freq_shortcuts.utils.errors import InputError

Probability = Annotated[float, Field(gt=0, lt=1)]
Protocol = Literal["held_out", "same"]


class AuditSettings(Settings):
    """See docs/settings.md."""

    method: Method = "auto"
    budget: PositiveInt | None = None
    check_frequencies: int | None = Field(default=None, ge=FEWEST_FREQUENCIES)
    tops: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        default=(0.01, 0.05, 0.1), min_length=1
    )
    search: tuple[SearchName, ...] = Field(default=("dfm",), min_length=1)
    protocol: Protocol = "held_out"
    images_per_class: int | None = Field(default=None, ge=2)
    heat_maps: bool | None = None  # None: only in a mitigation with the paper's measures
    heat_map_norm: float | None = Field(default=None, gt=0)
    illustrated: int = Field(default=30, ge=0)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    label_threshold: Probability | dict[str, Probability] | None = None  # None: the best one
    stop_near_chance: bool = True
    thresholds: Thresholds | None = None
    paper_rule: Rule = Rule()
    tuning: TuningSettings = TuningSettings()
    learned: LearnedSettings = LearnedSettings()
    hfss: HfssSettings = HfssSettings()
    paper: bool = True
    pictures: bool = True  # whether a result holds any of the images, and their files' names
    exhaustive: bool = (
        False  # try every edit on every class, so that any thresholds can be replayed
    )
    source_column: str | None = None  # that says where each image came from
    accept: tuple[str, ...] = ()  # classes whose look is their subject, and which pass the gate
    min_accuracy: float | None = Field(default=None, ge=0, le=1)  # below which the gate fails
    finders: tuple[str, ...] = ()  # the user's own, as MODULE:FUNCTION

    _one_or_many = field_validator("tops", "search", "finders", mode="before")(one_or_many)

    @field_validator("accept", mode="before")
    @classmethod
    def _numbers_as_names(cls, value: Any) -> Any:
        """Classes that have no names are known by their numbers."""
        names = one_or_many(value)
        if not isinstance(names, list | tuple | set):
            return names
        return tuple(str(name) if isinstance(name, Integral) else name for name in names)

    @field_validator("tops", "search")
    @classmethod
    def _each_once(cls, value: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(value))

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        self.check_paper({f"search={name}": name != "dfm" for name in self.search})
        self.check_paper({"check_frequencies": self.check_frequencies})
        return self

    @property
    def fixes_thresholds(self) -> bool:
        """Whether the user has changed any of the verdict's, which are then not tuned."""
        return self.thresholds not in (None, Thresholds())

    def check_paper(self, users: dict[str, object]) -> None:
        """Refuse the `users` of the paper's measures that are set, if those are skipped."""
        if not self.paper and (wanting := [name for name, given in users.items() if given]):
            raise InputError(
                f"{wanting[0]} needs the paper's measures, which are turned off. Leave it out, or "
                "leave out paper=false (--no-paper)."
            )
