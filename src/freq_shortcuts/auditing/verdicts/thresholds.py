"""The numbers of the verdict that Optuna tunes."""

from pydantic import Field

from freq_shortcuts.utils.config import Settings


class Thresholds(Settings):
    """The defaults are tuned on the package's own cases. conf/base explains each."""

    far: float = Field(default=8.3, ge=0)
    tone: float = Field(default=1.69, ge=0)
    subject: float = Field(default=7.53, ge=0)
    moved: float = Field(default=0.27, ge=0)
    near: float = Field(default=5.78, ge=0)
    beyond_shapes: float = Field(default=1.99, ge=0)
    followed: float = Field(default=0.53, ge=0)
    faint: float = Field(default=4.1, ge=0)
    faint_followed: float = Field(default=0.26, ge=0)
    doubtful: float = Field(default=7.82, ge=0)
