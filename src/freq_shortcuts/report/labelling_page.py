"""The page on which a user labels deployment images. It is offline, and shows no prediction."""

from pathlib import Path

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.shifted.estimating import SKIPPED
from freq_shortcuts.report.pictures import data_uri
from freq_shortcuts.report.rendering import write_page
from freq_shortcuts.utils.fingerprints import fingerprint

LABELLING_PAGE = "label.html"


def write_labelling_page(result: AuditResult, folder: Path) -> None:
    """Write the page into `folder`, if there are files to label whose pictures may be shown."""
    shift = result.shift
    if shift is None or shift.listed.empty or shift.to_label.empty:
        return
    listed = shift.listed if SKIPPED in shift.listed else shift.listed.assign(**{SKIPPED: ""})
    asked = zip(shift.to_label["path"], shift.to_label["image"], strict=True)
    task = {
        # The browser keeps the answers under this name, so a later page of these images has them.
        "store": f"freq_shortcuts {fingerprint(result.class_names, listed['path'].tolist())}",
        "classes": result.class_names,
        "images": [{"path": path, "uri": data_uri(shift.pictures[n])} for path, n in asked],
        "columns": listed.columns.tolist(),
        "rows": listed.to_numpy().tolist(),
    }
    examples = {label: data_uri(pixels) for label, pixels in result.samples.items()}
    names = result.verdicts["display_name"].tolist()
    write_page(folder / LABELLING_PAGE, "label.html", task=task, names=names, examples=examples)
