"""The edits that one class alone is tried with: its named trace, and the user's own cues."""

from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.auditing.differences import Appearance
from freq_shortcuts.auditing.gaps import Gaps
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.edits.cues import Cue, Means
from freq_shortcuts.edits.named import NamedEdit
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.loading.user_code import imported
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.schemas import TRACE
from freq_shortcuts.utils.statistics import gap_interval

Choice = str | Cue | NamedEdit  # one of the `TRIALS`, a user's cue, or a named trace
_MAD_TO_SD = 1.4826  # of a normal distribution
_LEAST_SPREAD = 1e-2  # of all the values' deviation, for a cue that the other classes never show


@dataclass(frozen=True, eq=False)
class Proposals(Record):
    """The user's `cues` by label, and the classes' `appearance` once those are measured too."""

    appearance: Appearance
    cues: list[list[Cue]]

    @property
    def gaps(self) -> Gaps:
        """How far each class stands out."""
        return self.appearance.gaps

    def edits_for(self, label: int) -> list[Choice]:
        """Return the edits that the class is tried with beside the usual ones."""
        difference = self.appearance.differences.get(label)
        if difference and difference.named:
            return [difference.named, *self.cues[label]]
        return [*self.cues[label]]

    def edit(self, label: int, name: str) -> Choice | None:
        """Return the class's edit that the observations call by this `name`."""
        if name == TRACE:
            return self.appearance.differences[label].named
        cues_by_name = {cue.describe(): cue for cue in self.cues[label]}
        if name in cues_by_name:
            return cues_by_name[name]
        return name if name in TRIALS else None


def propose_edits(
    runner: JobRunner, sample: AuditSample, appearance: Appearance, finders: tuple[str, ...]
) -> Proposals:
    """Return the cues that the user's `finders` propose for each class, and what they measure."""
    search = sample.halves[0]
    cues: list[list[Cue]] = [[] for _ in sample.images.class_names]
    if not finders:
        return Proposals(appearance, cues)
    for label, found in enumerate(cues):
        sides = ClassSample.draw(search, label, sample.seed)
        means = Means(runner, sample.seed)
        found += [candidate.cue for name in finders for candidate in imported(name)(sides, means)]
    return Proposals(_with_cues(appearance, cues, sample), cues)


def _with_cues(appearance: Appearance, cues: list[list[Cue]], sample: AuditSample) -> Appearance:
    """Return the appearance, in which a cue that gives half of a class's gap is its difference."""
    table = appearance.gaps.table.copy()
    strengths = dict(appearance.gaps.strengths)
    differences = dict(appearance.differences)
    held_out = sample.halves[1]
    for label, of_the_class in enumerate(cues):
        is_own = held_out.labels == label
        for cue in of_the_class:
            gap = _gap_in(_measured(cue, held_out), is_own)
            if gap >= table["gap"][label] / 2:
                gap = max(gap, table["gap"][label])
                low, high = gap_interval(gap, int(is_own.sum()))
                table.loc[label, ["gap", "gap_low", "gap_high"]] = gap, low, high
                every_image = torch.arange(len(sample.images))
                strengths[label] = every_image, _measured(cue, sample.images).float()
                differences[label] = Difference("other", f"show {cue.describe()}, unlike", cue=cue)
    return Appearance(Gaps(appearance.gaps.levels, table, strengths), differences)


def _measured(cue: Cue, images: ImageSet) -> Tensor:
    return torch.cat([cue.measure(batch) for batch in images.batches()])


def _gap_in(values: Tensor, is_own: Tensor) -> float:
    """Return the distance between the two sides' medians, in units of the others' spread."""
    others = values[~is_own]
    robust_spread = _MAD_TO_SD * (others - others.median()).abs().median()
    spread = max(robust_spread, _LEAST_SPREAD * values.std() + 1e-9)
    return float((values[is_own].median() - others.median()).abs() / spread)
