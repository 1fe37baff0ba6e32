"""The numbers of the verdict that Optuna tunes."""

from pydantic import Field

from freq_shortcuts.utils.config import Settings


class Thresholds(Settings):
    """The defaults are tuned on the package's own cases. conf/base explains each."""

    far: float = Field(default=8.02, ge=0)
    tone: float = Field(default=1.65, ge=0)
    subject: float = Field(default=7.28, ge=0)
    moved: float = Field(default=0.27, ge=0)
    near: float = Field(default=5.69, ge=0)
    beyond_shapes: float = Field(default=1.98, ge=0)
    followed: float = Field(default=0.59, ge=0)
    faint: float = Field(default=3.92, ge=0)
    faint_followed: float = Field(default=0.27, ge=0)
    doubtful: float = Field(default=8.2, ge=0)
