"""Choosing, on the search images alone, the one cue that a class is tested with."""

from collections.abc import Callable, Sequence

import pandas as pd

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.cues.cue import Candidate
from freq_shortcuts.cues.trials import KEPT, PASTED, REMOVED, SPECIFIC, Bench
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.verdicts.effects import draws_in, needed
from freq_shortcuts.verdicts.observations import IMPOSTOR, Answers

FINALISTS = 3
_FEWEST_IN_HEATS = 10
_DRAW_WEIGHT = 0.5
_BULK_PRICE = 8.0
_TOLERANCE = 0.03
_MARK_WEIGHT = 3.0  # a marked cue needs about a third of the effect that another needs


def choice(
    evaluator: Evaluator, sample: ClassSample, candidates: list[Candidate], draws: int, seed: int
) -> tuple[int, pd.DataFrame]:
    """The number of the chosen candidate, and the observations of it and of `draws` impostors.

    It is the smallest that does nearly as well as the best. Any class fails once enough of its
    pictures is gone, so a cue pays for its bulk. All candidates run on a few images, and the best,
    with any marked ones, on all the images and against their closest control.
    """
    few = max(_FEWEST_IN_HEATS, round(0.4 * len(sample.own)))
    bench = Bench(evaluator, sample)
    heats = Bench(evaluator, sample.first(min(len(sample.own), few)))

    def worth(candidate: Candidate, answers: Answers, weight: float = 1.0) -> float:
        effect = needed(answers, soft=True).size + _DRAW_WEIGHT * draws_in(answers, soft=True).size
        return weight * effect - _BULK_PRICE * candidate.cue.bulk(sample)

    def promise(candidate: Candidate) -> float:
        return worth(candidate, Answers(heats.observe(candidate.cue, (*REMOVED, *PASTED))))

    def merit(candidate: Candidate) -> float:
        alone = (*PASTED, *SPECIFIC)
        answers = Answers(bench.observe(candidate.cue, REMOVED, closest[candidate], alone))
        return worth(candidate, answers, _MARK_WEIGHT if candidate.cue.marked else 1)

    distinct = _distinct(candidates)
    finalists = _best([c for c in distinct if not c.cue.marked], promise, FINALISTS)
    finalists += [candidate for candidate in distinct if candidate.cue.marked]
    closest = {candidate: candidate.cue.controls(sample, seed)[:1] for candidate in finalists}
    if bare := [candidate.search for candidate in finalists if not closest[candidate]]:
        raise InputError(f"A cue of {bare[0]} has no control. Return one from its `controls`.")
    (chosen,) = _best(finalists, merit, 1)
    asked = (*KEPT[:1], *REMOVED, *PASTED)
    found, *others = (
        bench.observe(cue, asked, closest[chosen], SPECIFIC)
        for cue in (chosen.cue, *chosen.cue.impostors(sample, draws, seed))
    )
    others = [rows.assign(cue=f"{IMPOSTOR}{number}") for number, rows in enumerate(others)]
    return candidates.index(chosen), pd.concat([found.assign(cue=chosen.cue.describe()), *others])


def _distinct(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Of those with the same frequencies, the last stays, or a marked one. None is empty."""
    found: dict[object, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.cue.marked):
        if (mask := candidate.cue.frequencies) is None or mask.any():
            found[candidate if mask is None else mask.numpy().tobytes()] = candidate
    return list(found.values())


def _best(
    candidates: list[Candidate], worth: Callable[[Candidate], float], count: int
) -> list[Candidate]:
    """Repeatedly take the smallest candidate that is within the tolerance of the best one left."""
    left = {c: worth(c) for c in sorted(candidates, key=lambda candidate: candidate.cue.size)}
    taken: list[Candidate] = []
    while left and len(taken) < count:
        bar = max(left.values()) - _TOLERANCE
        taken.append(next(candidate for candidate, value in left.items() if value >= bar))
        del left[taken[-1]]
    return taken
