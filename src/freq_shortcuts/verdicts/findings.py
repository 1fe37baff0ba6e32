"""Everything that an audit found, and how it is stored."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
from torch import Tensor

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.folders import check_whole, result_folder
from freq_shortcuts.base.storage import read_json, read_tensors, write_json, write_tensors
from freq_shortcuts.base.tables import write_csv
from freq_shortcuts.search.scores import FrequencyScores
from freq_shortcuts.spectrum.patterns import Pattern
from freq_shortcuts.verdicts.decision import VERDICTS

TESTED = "tested"  # in the column `search` of the rates: the mask that the verdict is about
ALL_RENDITIONS = "(all)"
CLEAN = "clean"  # in the column `images` of the recall: the audited ones
_TABLES = ("verdicts", "rates", "recall", "frequencies", "trials", "transfer")


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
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
        adcs: float `[K, H, W]`.
        heat_maps: float `[K, H, W]`, if asked for: the error rate under each added frequency.
        examples: by label, uint8 `[view, image, C, H, W]`: whole, mask kept, mask removed, and the
            mask's pattern at full contrast.
        about: settings, thresholds, accuracy, fingerprints and versions.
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
    scores: FrequencyScores
    adcs: Tensor
    heat_maps: Tensor | None
    examples: dict[int, Tensor]
    about: dict[str, Any]

    def __repr__(self) -> str:
        counts = ", ".join(f"{n} {v}" for v, n in self.verdicts["verdict"].value_counts().items())
        return f"{type(self).__name__}({counts}; scores: {self.scores.description})"

    def write(self, scratch: Path) -> None:
        """Parquet is what `load` reads, so that types and digits survive. CSV is for people."""
        (scratch / "data").mkdir()
        for name in _TABLES:
            table = getattr(self, name)
            table.to_parquet(scratch / "data" / f"{name}.parquet")
            if len(table):
                write_csv(table, scratch / f"{name}.csv")
        masks = {
            f"{name}/{top!r}": m for name, tops in self.masks.items() for top, m in tops.items()
        }
        content = {"order": list(masks)}
        masks |= {"tested": self.tested_masks, "marks": self.marks}
        write_tensors(scratch / "masks.safetensors", "masks", masks, content)
        arrays = {
            "scores": self.scores.values,
            "stability": self.scores.stability,
            "adcs": self.adcs,
        }
        optional = {"agreement": self.scores.agreement, "heat_maps": self.heat_maps}
        arrays |= {name: values for name, values in optional.items() if values is not None}
        arrays |= {f"examples/{label}": pixels for label, pixels in self.examples.items()}
        for label, pattern in self.patterns.items():
            arrays |= {f"fixed/{label}": pattern.fixed, f"changing/{label}": pattern.changing}
        content = {"method": self.scores.method, "evaluations": self.scores.evaluations}  # type: ignore[dict-item]
        write_tensors(scratch / "data" / "arrays.safetensors", "arrays", arrays, content)
        write_json(scratch / "about.json", "audit", self.about)

    def store(self, folder: Path) -> None:
        """Write the numbers alone, with no report."""
        with result_folder(folder) as scratch:
            self.write(scratch)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        root = Path(folder).expanduser()
        check_whole(root)
        if (root / "overlap.csv").exists() and not (root / "about.json").exists():
            raise InputError(f"'{root}' holds a comparison. Give the folder of an audit.")
        about = read_json(root / "about.json", "audit")
        stored, content = read_tensors(root / "masks.safetensors", "masks")
        masks: dict[str, dict[float, Tensor]] = {}
        for key in content["order"]:
            name, top = key.split("/")
            masks.setdefault(name, {})[float(top)] = stored[key]
        arrays, content = read_tensors(root / "data" / "arrays.safetensors", "arrays")
        fixed, changing = _by_label(arrays, "fixed"), _by_label(arrays, "changing")
        return cls(
            **{name: pd.read_parquet(root / "data" / f"{name}.parquet") for name in _TABLES},
            masks=masks,
            tested_masks=stored["tested"],
            scores=FrequencyScores(
                arrays["scores"],
                stability=arrays["stability"],
                agreement=arrays.get("agreement"),
                **content,
            ),
            marks=stored["marks"],
            patterns={label: Pattern(fixed[label], changing[label]) for label in sorted(fixed)},
            adcs=arrays["adcs"],
            heat_maps=arrays.get("heat_maps"),
            examples=_by_label(arrays, "examples"),
            about=about,
        )


def _by_label(arrays: dict[str, Tensor], name: str) -> dict[int, Tensor]:
    return {int(k.split("/")[1]): v for k, v in arrays.items() if k.startswith(f"{name}/")}


def by_urgency(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Shortcuts by severity, then the other verdicts."""
    ranked = verdicts.assign(urgency=verdicts["verdict"].map(VERDICTS.index))
    order = ranked.sort_values(
        ["urgency", "severity", "removal_effect"], ascending=[True, False, False]
    )
    return verdicts.loc[order.index]


def dfm_rates(rates: pd.DataFrame) -> pd.DataFrame:
    """The rows that the paper reports: TPR and FPR with only a DFM kept."""
    return rates.query("search == 'dfm' and control == 'none' and filter == 'kept'")
