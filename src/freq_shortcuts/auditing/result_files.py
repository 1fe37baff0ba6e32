"""The files of a stored audit, and the one step that reads those of every released format."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from freq_shortcuts.auditing.provenance import AuditProvenance
from freq_shortcuts.paper.scores import FrequencyScores
from freq_shortcuts.spectrum.patterns import Pattern
from freq_shortcuts.utils import schemas
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import result_files
from freq_shortcuts.utils.records import read_record, write_record
from freq_shortcuts.utils.storage import read_json, read_tensors, write_json, write_tensors
from freq_shortcuts.utils.tables import write_csv

Fields = dict[str, Any]  # the fields of an `AuditResult`, by name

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
_CHANGED_IN_FORMAT_3 = ("observations", "findings")  # formats 1 and 2 have other columns in these
_RECORD = "data/record.safetensors"
_IN_THE_RECORD = (
    *("scores", "adcs", "heat_maps", "examples", "samples", "spectra", "patterns", "differences"),
    *("levels", "galleries", "earlier", "accepted", "baseline", "left_out", "shift"),
    *("class_examples", "confusion", "unfiltered_rates"),
)
# The tables of the shifted images that are also written to be read, by their files' stems.
_OF_THE_SHIFT = {
    "shift_by_class": "by_class",
    "shift_by_part": "by_part",
    "shift_confusion": "confusion",
    "shift_images": "images",
    "to_label": "to_label",
}
AUDIT_FILES = [
    "report.html",
    "label.html",
    "summary.md",
    "about.json",
    "masks.safetensors",
    _RECORD,
    *(f"{name}.csv" for name in (*_TABLES, *_OF_THE_SHIFT)),
    *(f"data/{name}.parquet" for name in _TABLES),
]


def write_fields(fields: Fields, folder: Path) -> None:
    """Write a result into an empty `folder`. Parquet keeps types and digits, and CSV is to read."""
    (folder / "data").mkdir()
    for name in _TABLES:
        table = fields[name]
        _schema(name, fields).write(table, folder / "data" / f"{name}.parquet")
        if len(table) and name != "observations":
            write_csv(table, folder / f"{name}.csv")
    for stem, name in _OF_THE_SHIFT.items():
        if fields["shift"] and len(table := getattr(fields["shift"], name)):
            write_csv(table, folder / f"{stem}.csv")
    masks = {
        f"{search}/{top!r}": maps
        for search, by_top in fields["masks"].items()
        for top, maps in by_top.items()
    }
    tensors = masks | {"marks": fields["marks"]}
    write_tensors(folder / "masks.safetensors", "masks", tensors, {"order": list(masks)})
    write_record(folder / _RECORD, {name: fields[name] for name in _IN_THE_RECORD})
    write_json(folder / "about.json", "audit", fields["provenance"].as_dict())


def read_fields(folder: Path) -> Fields:
    """Return the fields of a stored result. Those that its format lacks are left out."""
    files = result_files(folder)
    if (folder / "overlap.csv").exists() and not (folder / "about.json").exists():
        raise InputError(f"'{folder}' holds a comparison. Give the folder of an audit.")
    provenance = AuditProvenance(**read_json(folder / "about.json", "audit"))
    stored_masks, content = read_tensors(folder / "masks.safetensors", "masks")
    if folder / _RECORD in files:
        fields = read_record(folder / _RECORD)
    else:
        fields = _arrays_of_format_1(folder / "data")
    if "tested" in stored_masks:
        fields = _from_format_2(fields | {"tested_masks": stored_masks["tested"]})
    elif "accepted" not in fields:
        fields = _from_format_3(fields)
    for name in _TABLES:
        path = folder / "data" / f"{name}.parquet"
        if path in files or not fields["earlier"]:  # formats 1 and 2 lack some of the tables
            fields[name] = _schema(name, fields).read(path)
    masks = _masks_by_search(stored_masks, content["order"])
    return fields | {"masks": masks, "marks": stored_masks["marks"], "provenance": provenance}


def _schema(table: str, fields: Fields) -> schemas.Schema:
    if fields["earlier"] and table in _CHANGED_IN_FORMAT_3:
        return schemas.AS_STORED
    return _TABLES[table]


def _masks_by_search(stored: dict[str, Tensor], keys: list[str]) -> dict[str, dict[float, Tensor]]:
    """Return `{search: {top: masks}}`, from tensors with keys such as `dfm/0.05`."""
    masks: dict[str, dict[float, Tensor]] = {}
    for key in keys:
        search, top = key.split("/")
        masks.setdefault(search, {})[float(top)] = stored[key]
    return masks


def _arrays_of_format_1(data: Path) -> Fields:
    """Return what later formats keep in the record. Format 1 has keys such as `examples/0`."""
    arrays, about_the_scores = read_tensors(data / "arrays.safetensors", "arrays")

    def by_label(name: str) -> dict[int, Tensor]:
        keys = (key for key in arrays if key.startswith(f"{name}/"))
        return {int(key.split("/")[1]): arrays[key] for key in keys}

    fixed = by_label("fixed")
    changing = by_label("changing")
    scores = FrequencyScores(
        arrays["scores"],
        stability=arrays["stability"],
        agreement=arrays.get("agreement"),
        **about_the_scores,
    )
    return {
        "scores": scores,
        "adcs": arrays["adcs"],
        "heat_maps": arrays.get("heat_maps"),
        "examples": by_label("examples"),
        "patterns": {label: Pattern(fixed[label], changing[label]) for label in sorted(fixed)},
    }


def _from_format_2(stored: Fields) -> Fields:
    """Move to `earlier` what formats 1 and 2 hold of tests that are gone, such as the examples."""
    kept = {name: stored[name] for name in _IN_THE_RECORD if name in stored and name != "examples"}
    earlier = {name: value for name, value in stored.items() if name not in kept}
    return kept | {"earlier": earlier}


def _from_format_3(stored: Fields) -> Fields:
    """Format 3 says only in a difference's words that the class lacks what the others have."""
    differences = {
        label: replace(difference, lacks=difference.words.split()[0] == "lack")
        for label, difference in stored["differences"].items()
    }
    return stored | {"differences": differences}
