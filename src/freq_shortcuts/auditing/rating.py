"""The steps that see the held-out images: rates, evidence and verdicts."""

from dataclasses import dataclass

import pandas as pd

from freq_shortcuts.auditing.calibration import Calibration
from freq_shortcuts.auditing.searching import Searches, Shortlist
from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.verdicts.decision import decide
from freq_shortcuts.verdicts.evidence import held_out_evidence, rate_rows
from freq_shortcuts.verdicts.findings import TESTED, dfm_rates
from freq_shortcuts.verdicts.wording import mask_in_words, sentence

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


def rate_masks(task: AuditTask, searches: Searches, shortlist: Shortlist) -> Ratings:
    grid = task.subject.evaluator.grid
    rates, evidence = [], []
    for label in task.labels("Rating masks on the held-out images"):
        bench, chosen = task.bench(task.held_out, label), shortlist.chosen[label]
        about = {"class": task.images.class_names[label], "label": label}
        for name, found in searches.items():
            for top, mask in found[label].masks.items():
                trials = {"none": bench.trial(mask), "ring": bench.control("ring", mask)}
                if top in found[label].painted:
                    trials["other_class"] = bench.trial(found[label].painted[top])
                where = about | {"search": name, "top": top}
                # The contrast search's masks are rated only for the curves, which show no FPR.
                rows = rate_rows(trials, ("kept", "removed"), fpr=name != "contrast")
                rates += [where | row for row in rows]
        measured, rows = held_out_evidence(bench, chosen.mask, chosen.painted)
        size = int(chosen.mask.sum())
        rates += [about | {"search": TESTED, "top": size / grid.count} | row for row in rows]
        about |= {"search": chosen.search, "top": size / grid.count, "size": size}
        about |= {"mask": mask_in_words(chosen, grid), "stability": chosen.stability}
        evidence.append(about | measured)
        bench.release()
    table = pd.DataFrame(evidence).join(shortlist.effects.add_prefix("search_"))
    return Ratings(pd.DataFrame(rates, columns=_RATE_COLUMNS), table)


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
