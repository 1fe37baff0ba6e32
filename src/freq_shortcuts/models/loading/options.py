"""What a user says about a model beside its name."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from freq_shortcuts.images.limits import LARGEST_SIDE
from freq_shortcuts.images.preprocessing import Interpolation, Preparation, Preprocessing, Transform
from freq_shortcuts.models.loading.user_code import imported
from freq_shortcuts.utils.config import Settings, one_or_many
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.paths import Local

Side = Annotated[int, Field(gt=0, le=LARGEST_SIDE)]


class PreprocessingOptions(Settings):
    """Each key that is set replaces the model's own. See docs/inputs.md."""

    size: tuple[Side, Side] | None = None
    resize: int | None = Field(default=None, gt=0, le=2 * LARGEST_SIDE)
    crop: float | None = Field(default=None, gt=0, le=1)
    squash: bool | None = None
    interpolation: Interpolation | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[PositiveFloat, ...] | None = None
    channels: PositiveInt | None = None
    white: PositiveInt | None = None
    transform: str | Callable[..., Any] | None = None

    _one_or_many = field_validator("mean", "std", mode="before")(one_or_many)

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, size: Any) -> Any:
        sides = one_or_many(size)
        return tuple(sides) * 2 if isinstance(sides, list | tuple) and len(sides) == 1 else sides

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        given = self.given()
        if self.transform and (others := sorted(given.keys() - {"transform", "channels"})):
            raise ValueError(f"a transform does all the preprocessing. Leave out {others[0]}")
        if self.resize and self.crop:
            raise ValueError("resize and crop say the same thing. Give one")
        if self.mean and max(self.mean) > 1:
            raise ValueError("pixels lie in [0, 1] here, so divide mean and std by 255")
        return self

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in self if value is not None}

    def applied(self, carried: Preparation | dict[str, Any], hint: str = "") -> Preparation:
        """`carried` is the model's own preprocessing, or those keys of it that the model shows."""
        given = self.given()
        if isinstance(carried, Transform):
            if not given:
                return carried
            carried = {"channels": carried.shape[0]}
        known = carried.model_dump() if isinstance(carried, Preprocessing) else carried
        values = known | given
        lengths = [len(values[key]) for key in ("mean", "std") if key in values]
        channels = values.pop(
            "channels", len(carried.mean) if isinstance(carried, Preprocessing) else None
        )
        if function := values.pop("transform", None):
            function = imported(function) if isinstance(function, str) else function
            return Transform.of(function, channels or 3)
        if missing := [key for key in ("size", "mean", "std") if key not in values]:
            keys = " and ".join(f"preprocessing.{key} (--{key})" for key in missing)
            raise InputError(
                f"The model doesn't say how its images were prepared. Set {keys} as in its "
                f"training, or preprocessing.transform. {hint}".strip()
            )
        channels = channels or max(lengths)
        if not set(lengths) <= {1, channels}:
            raise InputError(
                f"The model takes {channels} channels. Give preprocessing.mean and .std one value "
                "each, or one for each channel."
            )
        for key in ("mean", "std"):
            values[key] = tuple(values[key]) * (channels // len(values[key]))
        if resize := values.pop("resize", None):
            if resize < min(values["size"]):
                raise InputError(
                    "preprocessing.resize is below the size that is cropped. Raise it."
                )
            values["crop"] = min(values["size"]) / resize
        return Preprocessing(**values)


class ModelOptions(Settings):
    weights: Local | None = None
    weights_key: str | None = None
    outputs: PositiveInt | None = None
    allow_pickle: bool = False
    prompt: str | None = None
    preprocessing: PreprocessingOptions = PreprocessingOptions()

    @field_validator("prompt")
    @classmethod
    def _has_a_place(cls, prompt: str | None) -> str | None:
        if prompt is not None and "{}" not in prompt:
            raise ValueError("write {} where the class's name goes")
        return prompt
