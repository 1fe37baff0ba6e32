"""How closely an audit on a GPU agrees with the same audit on a CPU.

Give it two results' folders, such as those that `benchmarks.passes resnet18_paper` leaves.
"""

import argparse

import pandas as pd

import freq_shortcuts as fs
from benchmarks.tables import keep, show
from freq_shortcuts.verdicts.observations import SEARCHED

_AN_ANSWER = ["label", "kind", "control", "edit", "size", "image"]


def agreement(first: fs.AuditResult, second: fs.AuditResult) -> pd.DataFrame:
    """A search may end with another mask. Answers are compared where the cue is the same."""
    same_mask = (first.tested_masks == second.tested_masks).flatten(1).all(1)
    answers = first.observations.merge(second.observations, on=_AN_ANSWER)
    answers = answers[(answers["kind"] != SEARCHED) | same_mask.numpy()[answers["label"]]]
    maps = [fs.dominant_frequency_maps(result.scores) for result in (first, second)]
    shared = (maps[0] & maps[1]).sum((1, 2)) / maps[0].sum((1, 2))
    differences = (answers["margin_x"] - answers["margin_y"]).abs()
    rows = {
        "classes": len(first.verdicts),
        "same verdict": (first.verdicts["verdict"] == second.verdicts["verdict"]).sum(),
        "same paper's rule": (first.verdicts["paper_rule"] == second.verdicts["paper_rule"]).sum(),
        "same tested mask": int(same_mask.sum()),
        "answers compared": len(answers),
        "same answer": (answers["predicted_x"] == answers["predicted_y"]).sum(),
        "median difference of a margin": differences.median(),
        "largest difference of a margin": differences.max(),
        "top 5% shared, mean": float(shared.mean()),
        "top 5% shared, least": float(shared.min()),
    }
    return pd.DataFrame([rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.devices", description=__doc__)
    parser.add_argument("folders", nargs=2)
    keep(table := agreement(*map(fs.load, parser.parse_args().folders)), "devices")
    show("The same audit on two devices", table.T.map("{:.5g}".format).reset_index())
