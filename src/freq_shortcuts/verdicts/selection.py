"""Choosing, on the search images alone, the one mask that a class is tested with."""

from collections.abc import Callable, Sequence

from torch import Tensor

from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.search.ranking import Candidate
from freq_shortcuts.verdicts.effects import draws_in, needed, softened
from freq_shortcuts.verdicts.trials import Bench, Trial

FINALISTS = 3
_FEWEST_IN_HEATS = 10
_DRAW_WEIGHT = 0.5
_BULK_PRICE = 8.0
_TOLERANCE = 0.03
_MARK_WEIGHT = 3.0  # a mark needs about a third of the effect that another mask needs


def bulk(mask: Tensor, sample: ClassSample) -> float:
    """How much of an ordinary picture the mask takes.

    That is its share of the other classes' energy, discounted as far as this class has more there.
    """
    own, other = (
        float(e[mask].sum() / e.sum().clamp(min=1e-30))
        for e in (sample.own_energy, sample.other_energy)
    )
    return other * min(1.0, other / max(own, 1e-30))


def heat_size(images: int) -> int:
    return min(images, max(_FEWEST_IN_HEATS, round(0.4 * images)))


def choose_mask(bench: Bench, candidates: Sequence[Candidate]) -> Candidate:
    """The smallest mask that does nearly as well as the best.

    Any class fails once enough of its pictures is gone, so a mask pays for its bulk. All candidates
    run on a few images, and the best, with any marks, on all the images and against controls.
    """
    heats = Bench(bench.evaluator, bench.sample.first(heat_size(len(bench.sample.own))), bench.seed)

    def price(candidate: Candidate) -> float:
        return _BULK_PRICE * bulk(candidate.mask, bench.sample)

    def promise(candidate: Candidate) -> float:
        trial = Trial(heats, candidate.mask)
        loss = softened(heats, heats.clean_own) - softened(heats, trial.removed)
        drawn = draws_in(trial, {}, soft=True).size
        return float(loss.mean()) + _DRAW_WEIGHT * drawn - price(candidate)

    def merit(candidate: Candidate) -> float:
        trial = bench.trial(candidate.mask, candidate.marked)
        controls = {"ring": bench.control("ring", candidate.mask, candidate.marked)}
        drawn = draws_in(trial, {}, soft=True).size
        effect = needed(trial, controls, soft=True).size + _DRAW_WEIGHT * drawn
        return effect * (_MARK_WEIGHT if candidate.marked else 1) - price(candidate)

    marks_last = sorted(candidates, key=lambda candidate: candidate.marked)
    distinct = {c.mask.numpy().tobytes(): c for c in marks_last if c.mask.any()}.values()
    finalists = _best(sorted((c for c in distinct if not c.marked), key=_size), promise, FINALISTS)
    finalists += [candidate for candidate in distinct if candidate.marked]
    return _best(sorted(finalists, key=_size), merit, 1)[0]


def _size(candidate: Candidate) -> int:
    return int(candidate.mask.sum())


def _best(
    by_size: list[Candidate], worth: Callable[[Candidate], float], count: int
) -> list[Candidate]:
    """Repeatedly take the smallest candidate that is within the tolerance of the best one left."""
    left = {candidate: worth(candidate) for candidate in by_size}
    taken: list[Candidate] = []
    while left and len(taken) < count:
        bar = max(left.values()) - _TOLERANCE
        taken.append(next(candidate for candidate, value in left.items() if value >= bar))
        del left[taken[-1]]
    return taken
