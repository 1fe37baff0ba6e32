"""The numbers of the verdict that Optuna tunes."""

from pydantic import Field

from freq_shortcuts.utils.config import Settings


class Thresholds(Settings):
    """The defaults are tuned on the package's own cases. conf/base explains each."""

    far: float = Field(default=7.99, ge=0)
    tone: float = Field(default=1.69, ge=0)
    subject: float = Field(default=7.51, ge=0)
    moved: float = Field(default=0.29, ge=0)
    near: float = Field(default=6.34, ge=0)
    beyond_shapes: float = Field(default=2.07, ge=0)
    followed: float = Field(default=0.61, ge=0)
    faint: float = Field(default=3.96, ge=0)
    faint_followed: float = Field(default=0.3, ge=0)
    doubtful: float = Field(default=6.01, ge=0)
