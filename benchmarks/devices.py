"""How closely an audit on a GPU agrees with the same audit on a CPU.

Give it two results' folders, such as those that `benchmarks.passes resnet18_paper` leaves.
"""

import argparse

import pandas as pd

import freq_shortcuts as fs
from benchmarks.tables import keep, show

_AN_ANSWER = ["label", "edit", "image"]


def agreement(first: fs.AuditResult, second: fs.AuditResult) -> pd.DataFrame:
    answers = first.observations.merge(second.observations, on=_AN_ANSWER)
    maps = [fs.dominant_frequency_maps(result.scores) for result in (first, second)]
    shared = (maps[0] & maps[1]).sum((1, 2)) / maps[0].sum((1, 2))
    rows = {
        "classes": len(first.verdicts),
        "same verdict": (first.verdicts["verdict"] == second.verdicts["verdict"]).sum(),
        "same paper's rule": (first.verdicts["paper_rule"] == second.verdicts["paper_rule"]).sum(),
        "answers compared": len(answers),
        "same answer": (answers["after_x"] == answers["after_y"]).sum(),
        "top 5% shared, mean": float(shared.mean()),
        "top 5% shared, least": float(shared.min()),
    }
    return pd.DataFrame([rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.devices", description=__doc__)
    parser.add_argument("folders", nargs=2)
    keep(table := agreement(*map(fs.load, parser.parse_args().folders)), "devices")
    show("The same audit on two devices", table.T.map("{:.5g}".format).reset_index())
