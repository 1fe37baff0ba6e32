"""The rates of a search's reported masks, which the report draws as curves."""

import pandas as pd

from freq_shortcuts.base.schemas import RATES
from freq_shortcuts.cues.cue import Candidate, Cue
from freq_shortcuts.cues.trials import KEPT, PASTED, REMOVED, Bench, painted_control
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.verdicts.observations import rates_of

_FEWEST_FOR_CONTROLS, _FEW = 12, 6


def curve_rates(
    evaluator: Evaluator, sample: ClassSample, reported: list[Candidate], seed: int
) -> pd.DataFrame:
    """What is only drawn gets half the images: the closest control, and the contrast search."""
    half = sample.first(max(_FEWEST_FOR_CONTROLS, len(sample.own) // 2))
    bench, short, tables = Bench(evaluator, sample), Bench(evaluator, half, rough=True), []
    for candidate in reported:
        # The contrast search's masks are rated only for the curves, which show no FPR.
        asked = (*(KEPT[:1] if candidate.search == "contrast" else KEPT), *REMOVED)
        cue, closest = candidate.cue, candidate.cue.controls(half, seed)[0]
        painted = painted_control(candidate, ("kept", "removed"))
        main = short if candidate.search == "contrast" else bench
        rates = [rates_of(main.observe(cue, asked, painted, alone=()))]
        rates += [
            rates_of(short.observe(closest.cue, asked, alone=())).assign(control=closest.name)
        ]
        tables.append(pd.concat(rates).assign(search=candidate.search, top=candidate.reported))
    return pd.concat(tables)


def control_rates(evaluator: Evaluator, sample: ClassSample, cue: Cue, seed: int) -> pd.DataFrame:
    """Of a cue that was ruled out before its controls were tried."""
    asked, controls = (*KEPT, *REMOVED, *PASTED), cue.controls(sample, seed)
    bench = Bench(evaluator, sample, rough=True)
    return rates_of(bench.observe(cue, asked, controls, (), _FEW))


def rate_reported(
    runner: JobRunner, images: ImageSet, candidates: list[list[Candidate]], seed: int, title: str
) -> pd.DataFrame:
    """Rows of the table `rates`, for those of each class's `candidates` that are `reported`."""

    def rate(label: int) -> pd.DataFrame:
        reported = [candidate for candidate in candidates[label] if candidate.reported]
        sample = ClassSample.draw(images, label, seed)
        rates = runner.run(curve_rates, sample, reported, seed) if reported else RATES.of()
        return rates.assign(**{"class": images.class_names[label]})

    return RATES.of(pd.concat(runner.each_class(rate, title)))
