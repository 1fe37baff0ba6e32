"""When further observations of a cue can't change a verdict under the shipped thresholds."""

from freq_shortcuts.verdicts.effects import draws_in, needed
from freq_shortcuts.verdicts.findings import gap_of, use
from freq_shortcuts.verdicts.observations import Answers
from freq_shortcuts.verdicts.thresholds import Thresholds
from freq_shortcuts.verdicts.traces import least_gap

_SHIPPED = Thresholds()


def mask_ruled_out(answers: Answers) -> bool:
    """By the upper ends of its effects' intervals."""
    return not _SHIPPED.within_reach(needed(answers).high, draws_in(answers).high)


def gap_matters(answers: Answers, classes: int) -> bool:
    return gap_of(*answers.strengths()) >= least_gap(answers.first("kind"), classes, _SHIPPED)


def trace_ruled_out(answers: Answers) -> bool:
    return bool(use(answers)["used_high"] < _SHIPPED.effect_for(answers.first("kind")))
