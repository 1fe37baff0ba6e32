"""Everything that an audit found, and how it is stored."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from torch import Tensor

from freq_shortcuts.base import schemas
from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.folders import result_files, result_folder
from freq_shortcuts.base.records import Record, read_record, write_record
from freq_shortcuts.base.storage import read_json, read_tensors, write_json, write_tensors
from freq_shortcuts.base.tables import write_csv
from freq_shortcuts.cues.carriers import Gallery, anonymous
from freq_shortcuts.cues.cue import Cue
from freq_shortcuts.cues.marks import Mark
from freq_shortcuts.cues.masks import Mask
from freq_shortcuts.paper.scores import FrequencyScores
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.spectrum.patterns import Pattern
from freq_shortcuts.verdicts.columns import without_values
from freq_shortcuts.verdicts.decision import VERDICTS
from freq_shortcuts.verdicts.expectation import Estimate
from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.statistics import mean_of_rates

TESTED = "tested"  # in the column `search` of the rates: the mask that the verdict is about
CLEAN = "clean"  # in the column `images` of the recall: the audited ones
_TABLES = {
    "verdicts": schemas.VERDICT_TABLE,
    "rates": schemas.RATES,
    "recall": schemas.RECALL,
    "frequencies": schemas.FREQUENCIES,
    "trials": schemas.TRIALS,
    "transfer": schemas.TRANSFER,
    "observations": schemas.OBSERVATIONS,
    "findings": schemas.FINDING_TABLE,
    "images": schemas.IMAGES,
    "columns": schemas.COLUMNS,
}
_SINCE_FORMAT_2 = ("observations", "findings", "images", "columns")
_ARRAYS = "record.safetensors"
AUDIT_FILES = ["report.html", "about.json", "masks.safetensors", f"data/{_ARRAYS}"]
AUDIT_FILES += [file for name in _TABLES for file in (f"{name}.csv", f"data/{name}.parquet")]
_REST = "scores adcs heat_maps examples patterns cues traces spare_traces".split()
_REST += ["trace_examples", "galleries"]


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(Record):
    """docs/outputs.md describes the tables' columns.

    Attributes:
        verdicts: a row for each class.
        rates: TPR and FPR in long form, by class, search, top, control and filter.
        recall: of each class, on the audited images and on any shifted ones.
        frequencies: the frequencies of each compact shortcut.
        trials: Optuna's trials.
        transfer: rates on out-of-distribution images, if there were any.
        masks: `{search: {top: bool [K, H, W]}}`.
        tested_masks: bool `[K, H, W]`, the mask that each verdict is about.
        marks: bool `[K, H, W]`, the narrow parts of the spectrum where a class's images stand out.
        patterns: by label, for a shortcut that is a mark: the whole of its pattern.
        scores, adcs: the paper's, or None where its measures were skipped.
        heat_maps: float `[K, H, W]`, if asked for: the error rate under each added frequency.
        examples: by label, uint8 `[view, image, C, H, W]`: whole, mask kept, mask removed, and the
            mask's pattern at full contrast.
        about: settings, thresholds, accuracy, fingerprints and versions.
        observations: a row for each held-out image, cue, control and edit. `judge` replays them.
        cues: for each class, the one that its search ended with.
        findings: a row for each class and kind of cue that was tried.
        traces: by label and kind, the exchanges and named edits that are confirmed.
        spare_traces: by label, the named edits that a class's images clearly show, though they are
            not confirmed. A model that loses its shortcut would turn to them.
        trace_examples: by label, uint8 `[view, image, C, H, W]` for its most telling trace: as
            in the class, as in the others, and the difference at full contrast.
        images: a row for each audited image and each cue that a `shortcut` verdict is about.
        columns: a row for each class and each other column of the user's list.
        galleries: by label, some images' numbers in `images`, and their thumbnails.
    """

    verdicts: pd.DataFrame
    rates: pd.DataFrame
    recall: pd.DataFrame
    frequencies: pd.DataFrame
    trials: pd.DataFrame
    transfer: pd.DataFrame
    masks: dict[str, dict[float, Tensor]]
    tested_masks: Tensor
    marks: Tensor
    patterns: dict[int, Pattern]
    scores: FrequencyScores | None
    adcs: Tensor | None
    heat_maps: Tensor | None
    examples: dict[int, Tensor]
    about: dict[str, Any]
    observations: pd.DataFrame = field(default_factory=schemas.OBSERVATIONS.of)
    cues: list[Cue] = field(default_factory=list)
    findings: pd.DataFrame = field(default_factory=schemas.FINDING_TABLE.of)
    traces: dict[int, dict[str, Cue]] = field(default_factory=dict)
    spare_traces: dict[int, dict[str, Cue]] = field(default_factory=dict)
    trace_examples: dict[int, Tensor] = field(default_factory=dict)
    images: pd.DataFrame = field(default_factory=schemas.IMAGES.of)
    columns: pd.DataFrame = field(default_factory=schemas.COLUMNS.of)
    galleries: dict[int, Gallery] = field(default_factory=dict)

    @property
    def expected_accuracy(self) -> Estimate | None:
        """The balanced accuracy where the cues no longer go with the classes. Format 1 has none."""
        found = self.about.get("expected_accuracy")
        return Estimate(**found) if found else None

    @property
    def shifted_accuracy(self) -> Estimate | None:
        """The balanced accuracy on the user's shifted images, if there were any."""
        rows = self.recall[self.recall["images"] == "shifted"]
        rates, counts = (rows[name].to_numpy(float) for name in ("recall", "n_units"))
        return Estimate(*mean_of_rates(rates, counts)) if len(rows) else None

    def without_pictures(self) -> Self:
        """With none of the user's images, their files' names or the values of their columns."""
        columns, sentences = without_values(self.columns, self.verdicts["sentence"])
        return replace(
            self,
            verdicts=self.verdicts.assign(sentence=sentences),
            columns=columns,
            examples={label: views[:, :0] for label, views in self.examples.items()},
            trace_examples={label: views[:, :0] for label, views in self.trace_examples.items()},
            galleries={},
            images=schemas.IMAGES.of(self.images.assign(file=self.images["image"])),
            about=anonymous(self.about),
        )

    @property
    def scored(self) -> str:
        """How the paper's scores were found, in words."""
        return self.scores.description if self.scores else "skipped"

    def __repr__(self) -> str:
        counts = ", ".join(f"{n} {v}" for v, n in self.verdicts["verdict"].value_counts().items())
        return f"{type(self).__name__}({counts}; scores: {self.scored})"

    def write(self, scratch: Path) -> None:
        """Parquet is what `load` reads, so that types and digits survive. CSV is for people."""
        (scratch / "data").mkdir()
        for name, schema in _TABLES.items():
            schema.write(table := getattr(self, name), scratch / "data" / f"{name}.parquet")
            if len(table) and name != "observations":
                write_csv(table, scratch / f"{name}.csv")
        masks = {
            f"{name}/{top!r}": m for name, tops in self.masks.items() for top, m in tops.items()
        }
        content = {"order": list(masks)}
        masks |= {"tested": self.tested_masks, "marks": self.marks}
        write_tensors(scratch / "masks.safetensors", "masks", masks, content)
        write_record(scratch / "data" / _ARRAYS, {name: getattr(self, name) for name in _REST})
        write_json(scratch / "about.json", "audit", self.about)

    def store(self, folder: Path) -> None:
        """Write the numbers alone, with no report."""
        with result_folder(folder) as scratch:
            self.write(scratch)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        root = Path(folder).expanduser()
        files = result_files(root)
        if (root / "overlap.csv").exists() and not (root / "about.json").exists():
            raise InputError(f"'{root}' holds a comparison. Give the folder of an audit.")
        about = read_json(root / "about.json", "audit")
        stored, content = read_tensors(root / "masks.safetensors", "masks")
        masks: dict[str, dict[float, Tensor]] = {}
        for key in content["order"]:
            name, top = key.split("/")
            masks.setdefault(name, {})[float(top)] = stored[key]
        data = root / "data"
        if format_1 := data / _ARRAYS not in files:
            rest = _from_format_1(data, stored["tested"])
        else:
            rest = read_record(data / _ARRAYS)
        for name, schema in _TABLES.items():
            if not (format_1 and name in _SINCE_FORMAT_2):
                rest[name] = schema.read(data / f"{name}.parquet")
        return cls(
            masks=masks, tested_masks=stored["tested"], marks=stored["marks"], about=about, **rest
        )


def _from_format_1(data: Path, tested: Tensor) -> dict[str, Any]:
    """It has no observations, and its cues are the tested masks."""
    arrays, content = read_tensors(data / "arrays.safetensors", "arrays")
    examples, fixed, changing = (
        {int(key.split("/")[1]): value for key, value in arrays.items() if key.startswith(start)}
        for start in ("examples/", "fixed/", "changing/")
    )
    content |= {"stability": arrays["stability"], "agreement": arrays.get("agreement")}
    marked, grid = schemas.VERDICT_TABLE.read(data / "verdicts.parquet")["marked"], grid_of(tested)
    masks = enumerate(grid.from_map(tested))
    return {
        "scores": FrequencyScores(arrays["scores"], **content),
        "adcs": arrays["adcs"],
        "heat_maps": arrays.get("heat_maps"),
        "examples": examples,
        "patterns": {label: Pattern(fixed[label], changing[label]) for label in sorted(fixed)},
        "cues": [(Mark if marked[label] else Mask).on(grid, mask) for label, mask in masks],
    }


def by_urgency(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Shortcuts by severity, then the other verdicts."""
    ranked = verdicts.assign(urgency=verdicts["verdict"].map(VERDICTS.index))
    order = ranked.sort_values(
        ["urgency", "severity", "removal_effect"], ascending=[True, False, False]
    )
    return verdicts.loc[order.index]


def telling_kind(verdicts: pd.DataFrame, findings: pd.DataFrame, label: int) -> str | None:
    """The trace that a class's verdict is about, or else the exchange that moves the model most."""
    if (kind := verdicts["kind"][label]) != SEARCHED:
        return str(kind)
    rows = findings[(findings["label"] == label) & findings["explained"].isna()].dropna(
        subset="used"
    )
    return str(rows["kind"].iloc[rows["used"].argmax()]) if len(rows) else None
