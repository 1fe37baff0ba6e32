"""Choosing, on the search images alone, the one cue that a class is tested with."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import pandas as pd

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.cues.cue import Candidate, Control, Cue
from freq_shortcuts.cues.trials import KEPT, PASTED, REMOVED, SPECIFIC, Bench
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.verdicts.effects import draws_in, needed
from freq_shortcuts.verdicts.observations import IMPOSTOR, Answers

FINALISTS = 3
_HEATS = ((0.15, 4, 8), (0.4, 10, FINALISTS))  # a share of the images, their fewest, and who stays
_MOST_IMAGES = 50
_SLIGHT = 0.12  # a cue that is worth less, or moves fewer answers, is far from any threshold
_DRAW_WEIGHT = 0.5
_BULK_PRICE = 8.0
_TOLERANCE = 0.03
_NEARLY_ALL = 1.0  # a cue that is worth so much needs no help from being a mark
_MARK_WEIGHT = 3.0  # a marked cue needs about a third of the effect that another needs


def choice(
    evaluator: Evaluator, sample: ClassSample, candidates: list[Candidate], draws: int, seed: int
) -> tuple[int, pd.DataFrame]:
    """The number of the chosen candidate, and the observations of it and of `draws` impostors.

    It is the smallest that does nearly as well as the best. Any class fails once enough of its
    pictures is gone, so a cue pays for its bulk. All candidates run on a few images, and the
    better ones on more. Marked ones, and the best if they do anything, then run on all the images
    and against their closest control.
    """
    bench = Bench(evaluator, sample.first(_MOST_IMAGES), rough=True)
    heats = [(max(least, round(share * len(bench.sample.own))), n) for share, least, n in _HEATS]
    few = heats[-1][0]

    def worth(candidate: Candidate, answers: Answers, weight: float = 1.0) -> float:
        effect = needed(answers, soft=True).size + _DRAW_WEIGHT * draws_in(answers, soft=True).size
        effect = min(weight * effect, max(effect, _NEARLY_ALL))
        return effect - _BULK_PRICE * candidate.cue.bulk(sample)

    def promise(candidate: Candidate, most: int = few) -> float:
        rows = bench.observe(candidate.cue, (*REMOVED, *PASTED), most=most)
        return worth(candidate, Answers(rows))

    @cache
    def closest(candidate: Candidate) -> Sequence[Control]:
        if not (controls := candidate.cue.controls(sample, seed)):
            raise InputError(
                f"A cue of {candidate.search} has no control. Return one from its `controls`."
            )
        return controls[:1]

    def merit(candidate: Candidate) -> float:
        rows = bench.observe(candidate.cue, REMOVED, closest(candidate), (*PASTED, *SPECIFIC))
        return worth(candidate, Answers(rows), _MARK_WEIGHT if candidate.cue.marked else 1)

    def observed(cue: Cue, shown: bool) -> pd.DataFrame:
        """In full only if it does something. One that is `shown` has all three effects."""
        answers = Answers(rows := bench.observe(cue, (*REMOVED, *PASTED), most=few))
        if max(needed(answers).size, draws_in(answers).size) >= _SLIGHT / (1 + cue.marked):
            return bench.observe(cue, (*KEPT[:1], *REMOVED, *PASTED), closest(chosen), SPECIFIC)
        if not shown:
            return rows
        return pd.concat([rows, bench.observe(cue, KEPT[:1], closest(chosen), (), few // 2)])

    distinct = _distinct(candidates)
    left, marks = ([c for c in distinct if c.cue.marked == marked] for marked in (False, True))
    for most, staying in heats:
        left = _best(left, partial(promise, most=most), staying)
    if marks or max(map(promise, left)) >= _SLIGHT:
        left = _best(left + marks, merit, 1)
    chosen = left[0]
    tables = [observed(chosen.cue, True).assign(cue=chosen.cue.describe())]
    for number, cue in enumerate(chosen.cue.impostors(sample, draws, seed)):
        tables.append(observed(cue, False).assign(cue=f"{IMPOSTOR}{number}"))
    return candidates.index(chosen), pd.concat(tables)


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
