"""What a result records about how it was made. It is stored as `about.json`."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.statistics import Estimate


class _Stored(BaseModel, Record):
    """Keys that only an earlier release knows are kept, so that its results open whole."""

    model_config = ConfigDict(extra="allow", frozen=True, protected_namespaces=())

    def as_dict(self) -> dict[str, Any]:
        """Return the keys that were given, with values that JSON can hold."""
        return self.model_dump(mode="json", exclude_unset=True)


class RecordedSettings(_Stored):
    """An audit's settings. Those that a result's readers need are declared, with their defaults."""

    protocol: str = "held_out"
    paper: bool = True
    paper_rule: dict[str, float] = {}
    check_frequencies: int | None = None
    source_column: str | None = None
    accept: tuple[str, ...] = ()
    min_accuracy: float | None = None


class Provenance(_Stored):
    """What an audit and an inspection both record.

    Attributes:
        images: the number that were examined.
        seed: of every random choice.
        skipped: by path, why each unreadable file was left out.
        pictures: False if the result holds none of the images, and no names of files.
        versions: of Python and the main packages.
    """

    images: int = 0
    seed: int = 0
    skipped: dict[str, str] = {}
    pictures: bool = True
    versions: dict[str, str] = {}

    def anonymous(self) -> Self:
        """Return a copy without the names of the files that were skipped."""
        skipped = {f"file {number + 1}": "unreadable" for number in range(len(self.skipped))}
        return self.model_copy(update={"skipped": skipped, "pictures": False})


class InspectionProvenance(Provenance):
    """An inspection's, with the names of its `splits`."""

    splits: list[str] = []


class AuditProvenance(Provenance):
    """An audit's. The fields from `model` to `label_threshold` are those of `ModelDescription`.

    Attributes:
        image_shape: the channels, the height and the width of the model's input.
        accuracy: the balanced accuracy on the audited images.
        expected_accuracy: see docs/verdicts.md. Format 1 has none.
        warnings: sentences about the images.
        grouped: whether the user gave groups.
        synthetic: whether the images are those of a built-in dataset.
        fell_when_mended: whether the images are mended, and the model is at chance on them.
        data_fingerprint: of the audited images.
        budget: the evaluations that the paper's scores may take for each class.
        thresholds: those of the verdict.
        tuned_rule: those of the paper's rule after tuning, if its measures were made.
        known: in format 3, the classes that a baseline excused.
    """

    model: str = ""
    preprocessing: Any = None
    weights_fingerprint: str | None = None
    device: str = ""
    outputs: list[int] = []
    output_kind: str = "logits"
    predict_among: str = "mapped"
    label_threshold: float | None = None
    image_shape: tuple[int, ...] = ()
    accuracy: float
    expected_accuracy: Estimate | None = None
    warnings: list[str] = []
    grouped: bool = False
    synthetic: bool = False
    fell_when_mended: bool = False
    data_fingerprint: str = ""
    budget: int = 0
    thresholds: dict[str, float] = {}
    tuned_rule: dict[str, float] = {}
    settings: RecordedSettings = RecordedSettings()
    known: list[str] = []
