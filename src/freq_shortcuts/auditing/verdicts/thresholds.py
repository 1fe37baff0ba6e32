"""The numbers of the verdict that Optuna tunes."""

from pydantic import Field

from freq_shortcuts.utils.config import Settings


class Thresholds(Settings):
    """The defaults are tuned on the package's own cases. conf/base explains each."""

    far: float = Field(default=8.07, ge=0)
    tone: float = Field(default=2.81, ge=0)
    subject: float = Field(default=6.84, ge=0)
    moved: float = Field(default=0.22, ge=0)
    near: float = Field(default=5.51, ge=0)
    beyond_shapes: float = Field(default=2.51, ge=0)
    followed: float = Field(default=0.44, ge=0)
    doubtful: float = Field(default=6.82, ge=0)
