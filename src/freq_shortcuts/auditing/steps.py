"""The steps of an audit, in order. The library runs them, and the pipeline has each as a node.

A step's inputs are the names of its function's arguments: the outputs of earlier steps, what the
user gives, or settings. For `runner` it gets the bound model, ready to run jobs.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from freq_shortcuts.auditing import explaining, finding, judging, planning, robustness
from freq_shortcuts.auditing.gathering import gather_result
from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.models.binding import bind_model_to_images, running
from freq_shortcuts.paper import measures
from freq_shortcuts.paper.transfer import rate_transfer

# Tags: the steps that lead to the judgements, the paper's, which can be skipped, and the rest.
VERDICT, PAPER, EXTRA = "verdict", "paper", "extra"


@dataclass(frozen=True)
class Step:
    function: Callable[..., Any]
    outputs: str  # with spaces between them
    tag: str = VERDICT

    @property
    def inputs(self) -> list[str]:
        names = list(inspect.signature(self.function).parameters)
        if "runner" not in names:
            return names
        return ["binding" if name == "runner" else name for name in names] + [
            "classifier",
            "compute",
        ]

    def __call__(self, *values: Any) -> Any:
        given = dict(zip(self.inputs, values, strict=True))
        names = inspect.signature(self.function).parameters
        if "runner" not in names:
            return self.function(*values)
        with running(given["classifier"], given["binding"], given["compute"]) as given["runner"]:
            return self.function(*(given[name] for name in names))


BIND = Step(bind_model_to_images, "binding")
STEPS = (
    BIND,
    Step(planning.check_settings, "", EXTRA),
    Step(planning.plan_audit, "plan audited_images"),
    Step(planning.split_images, "search_images held_out_images"),
    Step(robustness.rate_shifted_images, "shifted_recall", EXTRA),
    Step(measures.compute_adcs, "adcs", PAPER),
    Step(measures.compute_scores, "scores", PAPER),
    Step(measures.take_dfms, "dfms", PAPER),
    Step(measures.rate_dfms, "dfm_rates", PAPER),
    Step(measures.tune_paper_rule, "tuned_rule", PAPER),
    Step(rate_transfer, "transfer", PAPER),
    Step(finding.find_cues, "candidates"),
    Step(finding.choose_cues, "cues search_observations"),
    Step(finding.observe, "observations"),
    Step(finding.find_traces, "traces"),
    Step(finding.observe_traces, "trace_observations"),
    Step(finding.rate_curves, "curve_rates", EXTRA),
    Step(robustness.draw_heat_maps, "fourier_heat_maps", EXTRA),
    Step(judging.tune_thresholds, "tuned_thresholds"),
    Step(judging.judge, "judgements findings"),
    Step(judging.state_verdicts, "verdicts", EXTRA),
    Step(explaining.explain, "explanations", EXTRA),
    Step(gather_result, "audit_result", EXTRA),
)


def run_audit(given: Mapping[str, Any]) -> Outcome:
    """`given` has every input that no step makes, with the settings as `audit`."""
    data = dict(given["audit"]) | dict(given)
    for step in STEPS:
        names = step.outputs.split()
        if step.tag == PAPER and not data["paper"]:
            data |= dict.fromkeys(names)
        else:
            made = step(*(data[name] for name in step.inputs))
            data |= zip(names, made if len(names) > 1 else [made], strict=False)
    outcome: Outcome = data["audit_result"]
    return outcome
