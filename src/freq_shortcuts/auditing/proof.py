"""Whether a second model has fixed the shortcuts of a first."""

from dataclasses import dataclass, replace

import numpy as np

from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.auditing.verdicts.rule import A_REAL_FALL, UNJUDGED, UNNAMED
from freq_shortcuts.auditing.verdicts.wording import to_collect
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.statistics import Estimate

OUTCOMES = ("fixed", "not fixed", "worse", "unproven")
_RANKS = {"shortcut": 2, "inconclusive": 1}
_A_LOSS = 0.05  # of the expected accuracy
_MOST_LEFT = 0.5  # of a class's severity, for its shortcut to count as gone


@dataclass(frozen=True)
class Proof:
    """The `change` is that of the expected accuracy, where both results have one."""

    outcome: str
    why: str
    next_step: str
    change: Estimate | None = None

    @property
    def reasons(self) -> str:
        if not self.change:
            return self.why
        value, low, high = (f"{100 * share:+.0f}" for share in vars(self.change).values())
        return f"{self.why} The expected accuracy changes by {value} points ({low} to {high})."


def against_the_baseline(result: Outcome, baseline: Outcome | None) -> Outcome:
    """With the classes that are `known` to be no worse than before, and those accepted then."""
    if baseline is None:
        return result
    old, new = (
        found.verdicts.assign(rank=found.verdicts["verdict"].map(_RANKS).fillna(0)).set_axis(
            found.verdicts["class"].astype(str)
        )
        for found in (baseline, result)
    )
    if not set(old.index) & set(new.index):
        raise InputError("The baseline has none of these classes. Give an audit of the same ones.")
    old = old.reindex(new.index)
    known = (new["rank"] <= old["rank"]) & (new["severity"] <= old["severity"] + A_REAL_FALL)
    known &= (new["reason"] == old["reason"]) | ~new["reason"].isin(UNJUDGED)
    settings = result.about["settings"]
    accepted = [*baseline.about["settings"].get("accept", ()), *settings["accept"]]
    about = {
        "known": list(new.index[known]),
        "settings": settings | {"accept": sorted(set(accepted))},
    }
    return replace(result, about=result.about | about)


def proof_of(before: Outcome, after: Outcome) -> Proof:
    """A model can learn to ignore our edits and still go by the source. So where a cause has no
    name, only images from another source can prove a fix.
    """
    old, new = before.expected_accuracy, after.expected_accuracy
    if before.earlier or after.earlier or not (old and new):
        return Proof("unproven", "One result lacks today's tests.", "Audit that model again.")
    step = new.value - old.value
    below = np.hypot(new.value - new.low, old.high - old.value)
    above = np.hypot(new.high - new.value, old.value - old.low)
    change = Estimate(step, float(step - below), float(step + above))
    was, now = (
        found.open_findings.query("verdict == 'shortcut'").set_index("class")
        for found in (before, after)
    )
    names = list(map(str, after.verdicts["class"]))
    doubted = after.open_findings[after.open_findings["reason"].isin(UNJUDGED)]
    if change.high < 0 or step <= -_A_LOSS or (before.passes and len(now)):
        why = f"It has a shortcut for {_named(now.index)}." if len(now) else "It is less accurate."
        return Proof("worse", why, "Keep the earlier model.", change)
    if len(now):
        collect = to_collect(names, int(now["label"].iloc[0]))
        more = (
            "Add more images from the missing sources"
            if (now["reason"] == "sources").any()
            else f"Add {collect}"
        )
        why = f"The model still has a shortcut for {_named(now.index)}."
        return Proof("not fixed", why, f"{more}, and mitigate again.", change)
    if was.empty:
        why = "The first model had no confirmed shortcut, so there is no fix to prove."
        return Proof("unproven", why, "Choose between them by their accuracy.", change)
    rows = after.verdicts.set_index("class").reindex(was.index)
    measured = rows["reason"] == "sources"
    unnamed = was.index[was["cause"].isin(UNNAMED) & ~measured]
    if len(unnamed) or len(doubted):
        label = names.index(str((*unnamed, *doubted["class"])[0]))
        why = (
            f"No shortcut shows any more, but the images of {_named(unnamed)} have only one source."
            if len(unnamed)
            else doubted["sentence"].iloc[0]
        )
        return Proof("unproven", why, f"Add {to_collect(names, label)}, and audit again.", change)
    left = rows["source_lost"].where(measured, rows["by_detail"]) / was["severity"].clip(lower=1e-9)
    moved = rows[["lost", "drawn_in"]].max(axis=1).where(rows["verdict"] == "inconclusive")
    if step < 0 or (left > _MOST_LEFT).any() or (moved >= 2 * A_REAL_FALL).any():
        why = f"The flag is gone from {_named(was.index)}, but no clear gain is shown."
        return Proof("unproven", why, "Audit both models on more images.", change)
    why = f"The model no longer rests on the shortcut of {_named(was.index)}."
    return Proof("fixed", why, "Use the new model, and test it where it will be used.", change)


def _named(classes: object) -> str:
    return listing((f"`{name}`" for name in classes), 3)  # type: ignore[attr-defined]
