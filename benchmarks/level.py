"""How often an accurate model that uses no cue gets a confirmed one.

The classes are a bright half in noise with a photo's spectrum, and the model reads just that. In
every second audit, one class also carries a trace. Each audit is judged again with the
thresholds of traces at nearly 0, so that the tests alone must hold the level.
"""

import pandas as pd
import torch
from scipy import stats

import freq_shortcuts as fs
from benchmarks.tables import keep, show
from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.base.progress import console
from freq_shortcuts.images.traces import TRACES, traced
from freq_shortcuts.verdicts.decision import judged
from freq_shortcuts.verdicts.thresholds import EFFECT_OF, Thresholds

AUDITS, _PER_CLASS, _SIDE = 200, 50, 16
_DECOYS = ("jpeg", "blur", "noise", "sharpening", "median")


def model(images: torch.Tensor) -> torch.Tensor:
    left, right = (half.mean((1, 2, 3)) for half in images.chunk(2, 3))
    return 10 * torch.stack([left - right, right - left], 1)


def audit(number: int) -> dict[str, object]:
    labels = torch.arange(2).repeat_interleave(_PER_CLASS)
    noise = torch.randn(len(labels), 3, _SIDE, _SIDE, generator=generator("level", "third", number))
    radius = torch.hypot(torch.fft.fftfreq(_SIDE)[:, None], torch.fft.rfftfreq(_SIDE)) + 0.05
    fields = torch.fft.irfft2(torch.fft.rfft2(noise) / radius)
    slope = torch.linspace(0.1, -0.1, _SIDE) * (1 - 2 * labels.view(-1, 1, 1, 1))
    pixels = (255 * (0.5 + 0.12 * fields / fields.std() + slope)).round().clamp(0, 255).byte()
    decoy = _DECOYS[number // 2 % len(_DECOYS)] if number % 2 else ""
    if decoy:
        pixels[labels == 0] = traced(
            pixels[labels == 0], TRACES[decoy], TRACES[decoy].usual, number
        )
    settings = {"illustrated": 0, "exhaustive": True, "tuning": {"trials": 2}}
    result = fs.audit(model, pixels / 255, labels, seed=number, paper=False, settings=settings)
    tiny = dict.fromkeys(Thresholds.model_fields.keys() - EFFECT_OF, 1e-6)
    lax = judged(result.observations, Thresholds(**tiny), result.about["settings"]["alpha"])[1]
    return {
        "decoy": decoy,
        "accuracy": result.about["accuracy"],
        "confirmed": result.findings["confirmed"].any(),
        "confirmed_by_the_tests_alone": lax["confirmed"][lax["kind"] != "searched"].any(),
        "confirmed_kinds": " ".join(result.findings["kind"][result.findings["confirmed"]]),
    }


if __name__ == "__main__":
    console.quiet = True
    keep(table := pd.DataFrame(map(audit, range(AUDITS))), "level")
    counts = table[["confirmed", "confirmed_by_the_tests_alone"]].sum()
    chance = stats.binom.sf(counts - 1, AUDITS, fs.AuditSettings().alpha)
    title = f"Of {AUDITS} audits, at a mean accuracy of {table['accuracy'].mean():.3f}"
    show(title, pd.DataFrame({"": counts.index, "audits": counts.to_numpy(), "p": chance}))
