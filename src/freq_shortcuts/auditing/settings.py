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
    """These are the settings of an audit, which are the keys under `audit` in docs/settings.md.

    Attributes:
        method: how the paper's scores are found: `auto`, `exact`, `gradient`, `screened` or
            `bisected`.
        budget: evaluations a class for those scores. By default it follows from the model's cost.
        check_frequencies: estimate the error of approximate scores from this many exact ones.
        tops: the sizes of the dominant frequency maps (DFMs), as shares of all frequencies.
        search: the masks to rate: `dfm`, `learned` or `hfss`, or several of them.
        protocol: `held_out`, or `same` to fit and rate on the same images as the paper does.
        images_per_class: at most this many are audited. By default 50 to 200, by the model's cost.
        heat_maps: whether to measure the error rate under each added frequency. By default that is
            done only in a mitigation with the paper's measures.
        heat_map_norm: the norm of each added frequency, in place of the default.
        illustrated: how many classes get a figure.
        alpha: the effects' intervals hold with a chance of 1 - alpha.
        label_threshold: the probability above which a label of multi-label images is present, for
            all or by label. By default, the best one on the search images.
        stop_near_chance: whether an accuracy near chance is an error, and not a warning.
        thresholds: those of the verdict, as in docs/verdicts.md. If one is changed, none is tuned.
        paper_rule: the limits of the paper's own rule for a shortcut.
        tuning: how the thresholds are tuned, and on which further cases.
        learned: the settings of the search `learned`.
        hfss: the settings of the search `hfss`.
        paper: False skips the paper's measures, which the verdict doesn't use.
        pictures: whether a result holds any of the images, and their files' names.
        exhaustive: try every edit on every class, so that any thresholds can be replayed.
        source_column: the column that says where each image came from.
        shift_column: the column of the shifted images that gives their site or period.
        shifted_sample: at most this many shifted images are rated, if some have no label.
        labels_to_ask: how many shifted images the user is asked to label.
        accept: classes whose look is their subject, and which pass the gate.
        min_accuracy: the accuracy below which the gate fails.
        finders: the user's own finders of cues, as `MODULE:FUNCTION`.

    Examples:
        >>> settings = AuditSettings(paper=False, images_per_class=50, accept="zebra")
        >>> settings.images_per_class, settings.accept
        (50, ('zebra',))
    """

    method: Method = "auto"
    budget: PositiveInt | None = None
    check_frequencies: int | None = Field(default=None, ge=FEWEST_FREQUENCIES)
    tops: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        default=(0.01, 0.05, 0.1), min_length=1
    )
    search: tuple[SearchName, ...] = Field(default=("dfm",), min_length=1)
    protocol: Protocol = "held_out"
    images_per_class: int | None = Field(default=None, ge=2)
    heat_maps: bool | None = None
    heat_map_norm: float | None = Field(default=None, gt=0)
    illustrated: int = Field(default=30, ge=0)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    label_threshold: Probability | dict[str, Probability] | None = None
    stop_near_chance: bool = True
    thresholds: Thresholds | None = None
    paper_rule: Rule = Rule()
    tuning: TuningSettings = TuningSettings()
    learned: LearnedSettings = LearnedSettings()
    hfss: HfssSettings = HfssSettings()
    paper: bool = True
    pictures: bool = True
    exhaustive: bool = False
    source_column: str | None = None
    shift_column: str | None = None
    shifted_sample: int = Field(default=2000, ge=40, le=4000)
    labels_to_ask: int = Field(default=20, ge=1, le=500)
    accept: tuple[str, ...] = ()
    min_accuracy: float | None = Field(default=None, ge=0, le=1)
    finders: tuple[str, ...] = ()

    _one_or_many = field_validator("tops", "search", "finders", mode="before")(one_or_many)

    @field_validator("accept", mode="before")
    @classmethod
    def _numbers_as_names(cls, value: Any) -> Any:
        """Return the accepted classes as text, since those with no names are known by number."""
        names = one_or_many(value)
        if not isinstance(names, list | tuple | set):
            return names
        return tuple(str(name) if isinstance(name, Integral) else name for name in names)

    @field_validator("tops", "search")
    @classmethod
    def _each_once(cls, value: tuple[Any, ...]) -> tuple[Any, ...]:
        """Return the values in their order, without repeats."""
        return tuple(dict.fromkeys(value))

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        """Refuse a setting that needs the paper's measures, if those are skipped."""
        self.check_paper({f"search={name}": name != "dfm" for name in self.search})
        self.check_paper({"check_frequencies": self.check_frequencies})
        return self

    @property
    def fixes_thresholds(self) -> bool:
        """Whether the user has changed any threshold of the verdict, so that none is tuned."""
        return self.thresholds not in (None, Thresholds())

    def check_paper(self, users: dict[str, object]) -> None:
        """Refuse an option that needs the paper's measures, if those are skipped.

        `users` has such options by name, each with a value that is true if the option is set.
        """
        given = [name for name, value in users.items() if value]
        if given and not self.paper:
            raise InputError(
                f"{given[0]} needs the paper's measures, which are turned off. Leave it out, or "
                "leave out paper=false (--no-paper)."
            )
