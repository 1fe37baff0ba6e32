"""Everything that an audit found, and how it is stored."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from freq_shortcuts.auditing.affected_images import Gallery, anonymous
from freq_shortcuts.auditing.baseline import Baseline, Result, acceptable_findings
from freq_shortcuts.auditing.findings import Finding, findings_of
from freq_shortcuts.auditing.gate import Status, open_findings, status_of
from freq_shortcuts.auditing.left_out import LeftOut
from freq_shortcuts.auditing.verdicts.columns import without_values
from freq_shortcuts.auditing.verdicts.limits import VERDICTS
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.paper.scores import FrequencyScores
from freq_shortcuts.spectrum.patterns import Pattern
from freq_shortcuts.utils import schemas
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import result_files, result_folder
from freq_shortcuts.utils.records import Record, read_record, write_record
from freq_shortcuts.utils.statistics import Estimate, mean_of_rates
from freq_shortcuts.utils.storage import read_json, read_tensors, write_json, write_tensors
from freq_shortcuts.utils.tables import to_nfc, write_csv

CLEAN = "clean"  # in the column `images` of the recall: the audited ones
_TABLES = {
    "verdicts": schemas.VERDICT_TABLE,
    "rates": schemas.RATES,
    "recall": schemas.RECALL,
    "frequencies": schemas.FREQUENCIES,
    "trials": schemas.TRIALS,
    "transfer": schemas.TRANSFER,
    "observations": schemas.OBSERVATIONS,
    "findings": schemas.FINDINGS,
    "images": schemas.IMAGES,
    "columns": schemas.COLUMNS,
    "by_source": schemas.BY_SOURCE,
}
_OF_THE_METHOD = ("observations", "findings")  # formats 1 and 2 have other columns in these
_ARRAYS = "record.safetensors"
AUDIT_FILES = ["report.html", "summary.md", "about.json", "masks.safetensors", f"data/{_ARRAYS}"]
AUDIT_FILES += [file for name in _TABLES for file in (f"{name}.csv", f"data/{name}.parquet")]
_REST = "scores adcs heat_maps examples samples spectra patterns differences levels".split()
_REST += ["galleries", "earlier", "accepted", "baseline", "left_out"]


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(Record):
    """docs/outputs.md describes the tables' columns.

    Attributes:
        verdicts: a row for each class.
        findings: a row for each class and edit that was tried.
        observations: a row for each rated image and edit. `judge` replays them.
        recall: of each class, on the audited images and on any shifted ones.
        by_source: the same for each class and source, where the sources are known.
        images: a row for each audited image and each look that a `shortcut` verdict is about.
        columns: a row for each class and each other column of the user's list.
        frequencies: those of each shortcut that is a pattern.
        trials: Optuna's trials.
        differences: by label, how a class that stands out differs from the rest.
        marks: bool `[K, H, W]`, the frequencies of the differences that are a pattern or a band.
        patterns: by label, for such a shortcut: the whole of its pattern.
        examples: by label, uint8 `[view, image, C, H, W]`: as they are, made like the other
            classes', and the difference at full contrast.
        spectra: by label, float `[H, W]`: by how many decibels the class is above the others.
        samples: by label, uint8 `[C, H, W]`: an image of each of the first classes.
        galleries: by label, some images' numbers in `images`, and their thumbnails.
        levels: black and white, in the units of the model's input.
        scores, adcs: the paper's, or None where its measures were skipped.
        masks: `{search: {top: bool [K, H, W]}}`.
        rates: their TPR and FPR in long form, by class, search, top, control and filter.
        transfer: rates on out-of-distribution images, if there were any.
        heat_maps: float `[K, H, W]`, if asked for: the error rate under each added frequency.
        about: settings, thresholds, accuracy, fingerprints and versions.
        earlier: of a result of format 1 or 2, what today's results have no place for, as data.
        accepted: the findings that the user has accepted, here or in the baseline.
        baseline: what is kept of the earlier audit that this one was set against, if any.
        left_out: how many images were no evidence about the model, and why.
    """

    verdicts: pd.DataFrame
    rates: pd.DataFrame
    recall: pd.DataFrame
    frequencies: pd.DataFrame
    trials: pd.DataFrame
    transfer: pd.DataFrame
    masks: dict[str, dict[float, Tensor]]
    marks: Tensor
    patterns: dict[int, Pattern]
    scores: FrequencyScores | None
    adcs: Tensor | None
    heat_maps: Tensor | None
    about: dict[str, Any]
    observations: pd.DataFrame = field(default_factory=schemas.OBSERVATIONS.of)
    findings: pd.DataFrame = field(default_factory=schemas.FINDINGS.of)
    by_source: pd.DataFrame = field(default_factory=schemas.BY_SOURCE.of)
    images: pd.DataFrame = field(default_factory=schemas.IMAGES.of)
    columns: pd.DataFrame = field(default_factory=schemas.COLUMNS.of)
    differences: dict[int, Difference] = field(default_factory=dict)
    examples: dict[int, Tensor] = field(default_factory=dict)
    spectra: dict[int, Tensor] = field(default_factory=dict)
    samples: dict[int, Tensor] = field(default_factory=dict)
    galleries: dict[int, Gallery] = field(default_factory=dict)
    levels: Levels | None = None
    earlier: dict[str, Any] = field(default_factory=dict)
    accepted: tuple[Finding, ...] = ()
    baseline: Baseline | None = None
    left_out: LeftOut = LeftOut()

    @property
    def gate(self) -> list[Finding]:
        """The open findings, which are all that stops the model from shipping."""
        earlier = self.baseline.findings if self.baseline else ()
        return open_findings(self, earlier, self.accepted, self.min_accuracy)

    @property
    def passes(self) -> bool:
        """Whether the gate has no open finding."""
        return not self.gate

    @property
    def status(self) -> Status:
        """`go` if the model passes, `stop` if an open finding is confirmed, and else `unsure`."""
        return status_of(self.gate)

    @property
    def open_findings(self) -> pd.DataFrame:
        """The rows of `verdicts` of the classes that have an open finding, by urgency."""
        names = [finding.class_name for finding in self.gate]
        return by_urgency(self.verdicts[self.verdicts["class"].map(to_nfc).isin(names)])

    @property
    def class_names(self) -> list[str]:
        """The names of the audited classes, by label."""
        return [str(name) for name in self.verdicts["class"]]

    @property
    def min_accuracy(self) -> float | None:
        """The least accuracy that the user asked for, if any."""
        least: float | None = self.about["settings"].get("min_accuracy")
        return least

    @property
    def test_recall(self) -> pd.DataFrame:
        """The rows of `recall` for the audited images."""
        return self.recall[self.recall["images"] == CLEAN]

    @property
    def test_accuracy(self) -> Estimate:
        """The balanced accuracy on the audited images."""
        return _balanced_accuracy(self.test_recall)

    @property
    def test_accuracy_of_shifted_classes(self) -> float:
        """The same, over only those classes that the shifted images have."""
        labels = self.recall["label"][self.recall["images"] == "shifted"]
        return float(self.test_recall["recall"][self.test_recall["label"].isin(labels)].mean())

    @property
    def expected_accuracy(self) -> Estimate | None:
        """The balanced accuracy where no look goes with a class. Format 1 has none."""
        found = self.about.get("expected_accuracy")
        return Estimate(**found) if found else None

    @property
    def shifted_accuracy(self) -> Estimate | None:
        """The balanced accuracy on the user's shifted images, if there were any."""
        rows = self.recall[self.recall["images"] == "shifted"]
        return _balanced_accuracy(rows) if len(rows) else None

    def without_pictures(self) -> Self:
        """With none of the user's images, their files' names or the values of their columns."""
        columns, sentences = without_values(self.columns, self.verdicts["sentence"])
        numbers = pd.factorize(self.by_source["source"])[0]
        return replace(
            self,
            verdicts=self.verdicts.assign(sentence=sentences),
            columns=columns,
            examples={label: views[:, :0] for label, views in self.examples.items()},
            earlier={k: v for k, v in self.earlier.items() if not k.endswith("examples")},
            by_source=self.by_source.assign(source=[f"source {n + 1}" for n in numbers]),
            galleries={},
            samples={},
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
            schema = schemas.AS_STORED if self.earlier and name in _OF_THE_METHOD else schema
            schema.write(table := getattr(self, name), scratch / "data" / f"{name}.parquet")
            if len(table) and name != "observations":
                write_csv(table, scratch / f"{name}.csv")
        masks = {
            f"{name}/{top!r}": m for name, tops in self.masks.items() for top, m in tops.items()
        }
        content = {"order": list(masks)}
        masks["marks"] = self.marks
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
        rest = read_record(data / _ARRAYS) if data / _ARRAYS in files else _from_format_1(data)
        if "tested" in stored:
            rest = _as_earlier(rest | {"tested_masks": stored["tested"]})
        for name, schema in _TABLES.items():
            if (path := data / f"{name}.parquet") in files or not rest["earlier"]:
                as_stored = rest["earlier"] and name in _OF_THE_METHOD
                rest[name] = (schemas.AS_STORED if as_stored else schema).read(path)
        result = cls(masks=masks, marks=stored["marks"], about=about, **rest)
        return result if "accepted" in rest else _with_decisions_of_format_3(result)


def _balanced_accuracy(recall: pd.DataFrame) -> Estimate:
    rates = recall["recall"].to_numpy(float)
    return Estimate(*mean_of_rates(rates, recall["n_units"].to_numpy(float)))


def _with_decisions_of_format_3(result: Result) -> Result:
    """Format 3 names whole classes as accepted or known. They stand for the findings it had."""
    accepted = acceptable_findings(result, result.about["settings"].get("accept", ()))
    known = set(map(to_nfc, result.about.get("known", ())))
    excused = tuple(finding for finding in findings_of(result) if finding.class_name in known)
    baseline = Baseline(excused, pd.DataFrame(columns=["class", "verdict", "recall"]))
    return replace(result, accepted=tuple(accepted), baseline=baseline if excused else None)


def _from_format_1(data: Path) -> dict[str, Any]:
    arrays, content = read_tensors(data / "arrays.safetensors", "arrays")
    examples, fixed, changing = (
        {int(key.split("/")[1]): value for key, value in arrays.items() if key.startswith(start)}
        for start in ("examples/", "fixed/", "changing/")
    )
    content |= {"stability": arrays["stability"], "agreement": arrays.get("agreement")}
    return {
        "scores": FrequencyScores(arrays["scores"], **content),
        "adcs": arrays["adcs"],
        "heat_maps": arrays.get("heat_maps"),
        "examples": examples,
        "patterns": {label: Pattern(fixed[label], changing[label]) for label in sorted(fixed)},
    }


def _as_earlier(stored: dict[str, Any]) -> dict[str, Any]:
    """From format 1 or 2. Their cues and their example images are of tests that are gone."""
    kept = [name for name in stored if name in _REST and name != "examples"]
    return {name: stored.pop(name) for name in kept} | {"earlier": stored}


def by_urgency(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the shortcuts by severity, and then the other verdicts by their gap.

    A class with a source of its own, or that others collapse into, precedes those that it harms.
    """
    urgency = verdicts["verdict"].map({name: place for place, name in enumerate(VERDICTS)})
    harms_others = verdicts["own_source"] | (verdicts["reason"] == "absorbs")
    keys = [urgency.fillna(len(VERDICTS)), ~harms_others, -verdicts["severity"], -verdicts["gap"]]
    return verdicts.iloc[np.lexsort([key.to_numpy(float) for key in reversed(keys)])]
