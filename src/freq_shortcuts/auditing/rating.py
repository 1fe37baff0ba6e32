"""The steps that see the held-out images: rates, evidence and verdicts."""

from dataclasses import dataclass, replace

import pandas as pd

from freq_shortcuts.auditing.calibration import Calibration
from freq_shortcuts.auditing.searching import Searches, Shortlist
from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import Result
from freq_shortcuts.search.ranking import Candidate, Search
from freq_shortcuts.verdicts.decision import decide
from freq_shortcuts.verdicts.evidence import Row, held_out_evidence, rate_rows
from freq_shortcuts.verdicts.findings import TESTED, dfm_rates
from freq_shortcuts.verdicts.thresholds import EFFECTS
from freq_shortcuts.verdicts.trials import Bench
from freq_shortcuts.verdicts.wording import mask_in_words, sentence

_FEWEST_FOR_CONTROLS = 12
_RATE_COLUMNS = (
    "class label search top size control filter tpr tpr_low tpr_high fpr fpr_low fpr_high "
    "n_images n_others"
).split()
_LEADING = (
    "class verdict severity reason paper_rule tuned_rule top size tpr_clean tpr fpr tpr_removed "
    "fpr_pasted n_images sentence"
).split()


@dataclass(frozen=True, eq=False)
class Ratings:
    rates: pd.DataFrame
    evidence: pd.DataFrame  # a row for each class


def curves(
    evaluator: Evaluator, sample: ClassSample, found: Search, fpr: bool, seed: int
) -> Result:
    """The rates of a search's masks. Their controls, which are only drawn, get half the images."""
    half = sample.first(max(_FEWEST_FOR_CONTROLS, len(sample.own) // 2))
    rows = []
    with Bench(evaluator, sample, seed) as bench, Bench(evaluator, half, seed) as short:
        for top, mask in found.masks.items():
            trials = {"none": bench.trial(mask)}
            if top in found.painted:
                trials["other_class"] = bench.trial(found.painted[top])
            rated = rate_rows(trials, ("kept", "removed"), fpr)
            rated += rate_rows({"ring": short.control("ring", mask)}, ("kept", "removed"), fpr)
            rows += [{"top": top} | row for row in rated]
    return {"rows": rows}


def tested(evaluator: Evaluator, sample: ClassSample, chosen: Candidate, seed: int) -> Result:
    with Bench(evaluator, sample, seed) as bench:
        evidence, rows = held_out_evidence(bench, chosen.mask, chosen.painted, chosen.marked)
    return {"evidence": evidence, "rows": rows}


def rate_masks(task: AuditTask, searches: Searches, shortlist: Shortlist) -> Ratings:
    grid, run = task.subject.evaluator.grid, task.runner.run

    def rate(label: int) -> tuple[Row, list[Row]]:
        sample, chosen = task.sample(task.held_out, label), shortlist.chosen[label]
        about = {"class": task.images.class_names[label], "label": label}
        rates = []
        for name, found in searches.items():
            # The contrast search's masks are rated only for the curves, which show no FPR.
            masks = replace(found[label], candidates=[])
            rows = run(curves, sample, masks, name != "contrast", task.seed)["rows"]
            rates += [about | {"search": name} | row for row in rows]
        result = run(tested, sample, chosen, task.seed)
        size = int(chosen.mask.sum())
        about |= {"search": TESTED, "top": size / grid.count}
        rates += [about | row for row in result["rows"]]
        about |= {"search": chosen.search, "size": size, "mask": mask_in_words(chosen, grid)}
        about |= {"marked": chosen.marked, "stability": chosen.stability}
        return about | result["evidence"], rates

    rated = task.each_class("Rating masks on the held-out images", rate)
    evidence = pd.DataFrame(row for row, _ in rated)
    rates = pd.DataFrame([row for _, rows in rated for row in rows], columns=_RATE_COLUMNS)
    return Ratings(rates, evidence.join(shortlist.effects[list(EFFECTS)].add_prefix("search_")))


def judge(task: AuditTask, ratings: Ratings, calibration: Calibration) -> pd.DataFrame:
    """The verdict table."""
    table = ratings.evidence.join(
        decide(ratings.evidence, calibration.thresholds, task.settings.alpha)
    )
    dfms = dfm_rates(ratings.rates)
    dfms = dfms.assign(
        paper_rule=task.settings.paper_rule.passes(dfms), tuned_rule=calibration.rule.passes(dfms)
    )
    table = table.join(dfms.groupby("label")[["paper_rule", "tuned_rule"]].any())
    # The DFM on show is one that passes the paper's rule if any does, and else the nearest to 5%.
    shown = dfms.assign(distance=(dfms["top"] - 0.05).abs())
    shown = shown.sort_values(["paper_rule", "distance"], ascending=[False, True])
    table = table.join(shown.groupby("label")[["top", "tpr", "fpr"]].first().add_prefix("dfm_"))
    table["sentence"] = [sentence(row) for row in table.to_dict("records")]
    table["display_name"] = task.subject.display_names()
    return table[_LEADING + [column for column in table if column not in _LEADING]]
