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
    """These options say how pictures are prepared. Each that is set replaces the model's own.

    docs/inputs.md describes them.
    """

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
        """Return a size of one number as the two sides of a square, and any other as it is."""
        sides = one_or_many(size)
        if isinstance(sides, list | tuple) and len(sides) == 1:
            return (sides[0], sides[0])
        return sides

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        """Refuse options that exclude each other, and a mean on the scale of 0 to 255."""
        other_keys = sorted(self.given().keys() - {"transform", "channels"})
        if self.transform and other_keys:
            raise ValueError(f"a transform does all the preprocessing. Leave out {other_keys[0]}")
        if self.resize and self.crop:
            raise ValueError("resize and crop say the same thing. Give one")
        if self.mean and max(self.mean) > 1:
            raise ValueError("pixels lie in [0, 1] here, so divide mean and std by 255")
        return self

    def given(self) -> dict[str, Any]:
        """Return the options that are set, by name."""
        return {key: value for key, value in self if value is not None}

    def applied(self, carried: Preparation | dict[str, Any], hint: str = "") -> Preparation:
        """Return the model's preprocessing, with these options in place of its own values.

        Args:
            carried: The model's own preprocessing, or those keys of it that the model shows.
            hint: A sentence to add to the error, if the size, mean or std is still unknown.
        """
        given = self.given()
        own_channels = None
        if isinstance(carried, Transform):
            if not given:
                return carried
            own_values: dict[str, Any] = {"channels": carried.shape[0]}
        elif isinstance(carried, Preprocessing):
            own_values = carried.model_dump()
            own_channels = len(carried.mean)
        else:
            own_values = carried
        values = own_values | given
        channels = values.pop("channels", own_channels)
        if transform := values.pop("transform", None):
            function = imported(transform) if isinstance(transform, str) else transform
            return Transform.of(function, channels or 3)
        _check_complete(values, hint)
        values |= _normalisation_by_channel(values, channels)
        if resize := values.pop("resize", None):
            values["crop"] = _crop_share(values["size"], resize)
        return Preprocessing(**values)


def _check_complete(values: dict[str, Any], hint: str) -> None:
    """Refuse preprocessing that lacks its size, mean or std. The `hint` ends the message."""
    if missing := [key for key in ("size", "mean", "std") if key not in values]:
        keys = " and ".join(f"preprocessing.{key} (--{key})" for key in missing)
        raise InputError(
            f"The model doesn't say how its images were prepared. Set {keys} as in its "
            f"training, or preprocessing.transform. {hint}".strip()
        )


def _normalisation_by_channel(values: dict[str, Any], channels: int | None) -> dict[str, Any]:
    """Return the `mean` and `std` among the `values`, each with a number for every channel.

    A single number is repeated. If `channels` is None, the longer of the two gives their count.
    """
    mean = tuple(values["mean"])
    std = tuple(values["std"])
    channels = channels or max(len(mean), len(std))
    if not {len(mean), len(std)} <= {1, channels}:
        raise InputError(
            f"The model takes {channels} channels. Give preprocessing.mean and .std one value "
            "each, or one for each channel."
        )
    return {"mean": mean * (channels // len(mean)), "std": std * (channels // len(std))}


def _crop_share(size: tuple[int, int], resize: int) -> float:
    """Return the share of the shorter side, resized to `resize`, that a crop of `size` keeps."""
    if resize < min(size):
        raise InputError("preprocessing.resize is below the size that is cropped. Raise it.")
    return min(size) / resize


class ModelOptions(Settings):
    """These options say how a model is loaded.

    Attributes:
        weights: A file of weights to load into the model.
        weights_key: Which weights or model to take, from a file that holds several.
        outputs: The number of outputs that the model must have.
        allow_pickle: Whether to unpickle a file, which can run any code.
        prompt: The text of a zero-shot model's classes, with `{}` for a class's name.
        preprocessing: Changes to the model's own preprocessing.
    """

    weights: Local | None = None
    weights_key: str | None = None
    outputs: PositiveInt | None = None
    allow_pickle: bool = False
    prompt: str | None = None
    preprocessing: PreprocessingOptions = PreprocessingOptions()

    @field_validator("prompt")
    @classmethod
    def _has_a_place(cls, prompt: str | None) -> str | None:
        """Refuse a prompt that has no place for the class's name."""
        if prompt is not None and "{}" not in prompt:
            raise ValueError("write {} where the class's name goes")
        return prompt
