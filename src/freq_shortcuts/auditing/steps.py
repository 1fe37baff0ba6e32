"""The steps of an audit, in order. The library runs them, and the pipeline has each as a node.

A step's inputs are the names of its function's arguments: the outputs of earlier steps, what the
user gives, or settings. For `runner` it gets the bound model, ready to run jobs.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from freq_shortcuts.auditing import (
    costing,
    explaining,
    finding,
    gathering,
    judging,
    planning,
    robustness,
)
from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.base.memory import release_freed_memory
from freq_shortcuts.base.progress import at_step, display, expect, step_of_the_run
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
    cost: float = 0.1  # its usual time in passes over the images, for telling the time left

    @property
    def inputs(self) -> list[str]:
        names = list(inspect.signature(self.function).parameters)
        if "runner" not in names:
            return names
        bound = ["binding" if name == "runner" else name for name in names]
        return [*bound, "classifier", "compute"]

    def __call__(self, *values: Any) -> Any:
        given = dict(zip(self.inputs, values, strict=True))
        names = inspect.signature(self.function).parameters
        at_step(self.function.__name__)
        release_freed_memory()
        with step_of_the_run(self.cost):
            if "runner" not in names:
                return self.function(*values)
            with running(given["classifier"], given["binding"], given["compute"]) as runner:
                return self.function(*(given.get(name, runner) for name in names))


BIND = Step(bind_model_to_images, "binding")
OBSERVING = (
    BIND,
    Step(planning.check_settings, "", EXTRA),
    Step(planning.plan_audit, "plan audited_images", cost=2),
    Step(planning.split_images, "search_images held_out_images"),
    Step(robustness.rate_shifted_images, "shifted_recall", EXTRA),
    Step(measures.score_for_the_search, "search_scores"),
    Step(finding.find_cues, "candidates", cost=3),
    Step(finding.choose_cues, "cues search_observations", cost=4),
    Step(finding.observe, "observations", cost=2),
    Step(finding.find_traces, "traces", cost=1.5),
    Step(finding.observe_traces, "trace_observations", cost=3),
    Step(costing.measure_reliance, "reliance", EXTRA),
    Step(robustness.draw_heat_maps, "fourier_heat_maps", EXTRA),
)
CONCLUDING = (  # these run no model
    Step(judging.tune_thresholds, "tuned_thresholds"),
    Step(judging.judge, "judgements findings"),
    Step(judging.state_verdicts, "verdicts", EXTRA),
    Step(costing.expect_accuracy, "expected_accuracy", EXTRA),
    Step(costing.list_images, "image_lists", EXTRA),
    Step(explaining.explain, "explanations", EXTRA, 0.5),
    Step(gathering.gather_result, "verdict_result", EXTRA),
)
STEPS = (
    *OBSERVING,
    *CONCLUDING,
    Step(measures.compute_adcs, "adcs", PAPER),
    Step(measures.compute_scores, "scores", PAPER, 55),
    Step(measures.take_dfms, "dfms", PAPER),
    Step(measures.rate_dfms, "dfm_rates", PAPER, 4),
    Step(measures.tune_paper_rule, "tuned_rule", PAPER, 3),
    Step(rate_transfer, "transfer", PAPER),
    Step(finding.rate_curves, "curve_rates", PAPER, 4),
    Step(gathering.add_the_papers_measures, "audit_result", EXTRA),
)


def run_steps(steps: Iterable[Step], given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` has every input that none of them makes, with the settings as `audit`."""
    data = dict(given["audit"]) | dict(given)
    for step in steps:
        names = step.outputs.split()
        if step.tag == PAPER and not data["paper"]:
            data |= dict.fromkeys(names)
        else:
            made = step(*(data[name] for name in step.inputs))
            data |= zip(names, made if len(names) > 1 else [made], strict=False)
    return data


def run_audit(given: Mapping[str, Any]) -> Outcome:
    expect(sum(step.cost for step in STEPS if step.tag != PAPER or given["audit"].paper))
    with display():
        outcome: Outcome = run_steps(STEPS, given)["audit_result"]
    return outcome
