"""How well images of no known class are pointed out, where they are a tenth of a deployment."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.deployment.features import features_of, images_of
from benchmarks.deployment.measuring import answers_of
from benchmarks.deployment.scenarios import deployments, settings_of
from benchmarks.sources.cases import Case, cases
from benchmarks.tables import keep, show
from freq_shortcuts.shift.answers import Answers
from freq_shortcuts.shift.familiarity import resembles_no_class

_SHARE = 0.1


def intruders_of(case: Case) -> dict[str, np.ndarray]:
    """The features of images from another set, and of any other classes of the case's own."""
    table = images_of(case.set)
    return {
        "another set": features_of("leaves" if case.set == "cifar10" else "cifar10"),
        "another class": features_of(case.set)[table["row"][~table["label"].isin(case.sources)]],
    }


def marked(test: Answers, features: np.ndarray) -> np.ndarray:
    unknown = np.zeros(len(features), int)
    return resembles_no_class(test, replace(Answers.of(1, unknown, unknown), features=features))


def rows_of(case: Case) -> Iterator[dict[str, object]]:
    rng = np.random.default_rng(0)
    setting = next(settings_of(case))
    test = answers_of(case, setting.test, setting.test["truth"].to_numpy())
    for source, pool in setting.pools.items():
        for shares, table in deployments(case, pool, source):
            ordinary = features_of(case.set)[table["row"]]
            row = {"case": case.name, "kind": case.kind, "source": source, "shares": shares}
            row["ordinary"] = marked(test, ordinary).mean()
            count = round(_SHARE * len(ordinary))
            for name, features in intruders_of(case).items():
                if len(features):
                    mixed = np.r_[rng.choice(features, count), ordinary]
                    row[name] = marked(test, mixed)[:count].mean()
            yield row


if __name__ == "__main__":
    found = pd.DataFrame([row for case in cases() for row in rows_of(case)])
    keep(found, "deployment_unfamiliar")
    rates = ["ordinary", "another set", "another class"]
    show("The share that is marked", found.groupby("source")[rates].mean().reset_index())
    show("In all", found[rates].mean().to_frame().T)
