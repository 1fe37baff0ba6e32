"""The figure that shows a class's most telling trace."""

import numpy as np

from freq_shortcuts.auditing.outcome import Outcome, telling_kind
from freq_shortcuts.report import drawing
from freq_shortcuts.report.class_exhibits import draw_strengths
from freq_shortcuts.report.exhibit import Exhibit

_VIEWS = ("as in this class", "as in the others", "the difference")


def trace_exhibit(result: Outcome, label: int) -> Exhibit:
    kind = telling_kind(result.verdicts, result.findings, label)
    findings = result.findings[result.findings["label"] == label]
    figure, right = drawing.beside_examples(result.trace_examples[label], _VIEWS, 3.8, 1.7)
    present, used = right.subplots(1, 2)
    draw_strengths(present, result.observations, label, str(kind))
    rows = np.arange(len(findings))
    for offset, name, words, colour in (
        (-0.15, "lost", "recall lost without it", drawing.RED),
        (0.15, "drawn_in", "others drawn in with it", drawing.BLUE),
    ):
        used.hlines(rows + offset, findings[f"{name}_low"], findings[f"{name}_high"], colour, lw=1)
        used.plot(findings[name], rows + offset, "o", color=colour, ms=3, label=words)
    used.set_yticks(rows, findings["kind"].str.replace("_", " "))
    used.axvline(0, color=drawing.GREY, lw=0.8)
    used.set(title="used by the model?", xlim=(-0.3, 1.03), ylim=(len(rows) - 0.5, -0.5))
    right.legend(*used.get_legend_handles_labels(), loc="outside lower right", ncols=2, fontsize=7)
    title = str(findings["description"][findings["kind"] == kind].iloc[0])
    return Exhibit(f"trace_{label}", title, "", findings, figure, label)
