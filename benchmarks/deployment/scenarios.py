"""Each model's test images, and the places where it might be deployed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.deployment.models import unseen_images
from benchmarks.sources.cases import Case
from freq_shortcuts.utils.fingerprints import derived_seed

SHARES = {"even": 1.0, "skewed": 0.35, "rare": 0.06}  # of the rarest class, over the commonest
_TEST_IMAGES = 50  # of a class
_FEWEST_SHIFTED = 50
_MOST_SHIFTED = 500


@dataclass(frozen=True, eq=False)
class Setting:
    """Test images of one `kind`, and by name the images that a deployment is drawn from."""

    kind: str
    test: pd.DataFrame
    pools: dict[str, pd.DataFrame]


def settings_of(case: Case) -> Iterator[Setting]:
    """The test images come from where the training images did.

    A model of mixed sources also gets confounded test images, on which the reference model learns
    a shortcut that the audited one doesn't have.
    """
    table = _shuffled_by_group(unseen_images(case), derived_seed("rated deployment", case.name))
    yield _setting(case, case.kind, case.sources, table)
    if case.kind == "mixed":
        first, *rest = case.sources
        sources = {first: case.tested[1:], **dict.fromkeys(rest, case.tested[:1])}
        setting = _setting(case, "mixed, confounded test", sources, table)
        if setting.test["label"].nunique() == len(sources):
            yield setting


def deployments(case: Case, pool: pd.DataFrame, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """The largest sample of the pool with each of the `SHARES`, if it has enough images."""
    for shares, ratio in SHARES.items():
        rng = np.random.default_rng(derived_seed("rated shares", case.name, name, shares))
        sizes = pool["label"].value_counts().sort_index().sample(frac=1, random_state=rng)
        wanted = np.geomspace(1, ratio, len(sizes))
        wanted /= wanted.sum()
        total = min(_MOST_SHIFTED, (sizes / wanted).min())
        parts = [
            pool[pool["label"] == label].sample(max(1, int(total * share)), random_state=rng)
            for label, share in zip(sizes.index, wanted, strict=True)
        ]
        if sum(map(len, parts)) >= _FEWEST_SHIFTED:
            yield shares, pd.concat(parts).sample(frac=1, random_state=rng)


def _shuffled_by_group(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    shuffled = table.sample(frac=1, random_state=np.random.default_rng(seed))
    return shuffled.assign(unit=pd.factorize(shuffled["group"])[0]).sort_values("unit")


def _setting(
    case: Case, kind: str, sources: dict[str, tuple[str, ...]], table: pd.DataFrame
) -> Setting:
    """At most half of a cell is tested on, and no group is both tested on and deployed on."""
    cells = zip(table["source"], table["label"], strict=True)
    table = table.assign(own=[source in sources[label] for source, label in cells])
    own = table[table["own"]]
    by_cell = own.groupby(["label", "source"])
    most = own["label"].map(lambda label: _TEST_IMAGES // len(set(sources[label])))
    test = own[by_cell.cumcount() < np.minimum(by_cell["truth"].transform("size") // 2, most)]
    rest = table[~table["group"].isin(test["group"])]
    pools = {"same": rest[rest["own"]]}

    classes = rest.groupby("source")["label"].nunique().sort_values(ascending=False, kind="stable")
    usable = classes.index[classes >= 2]
    if "confounded" in kind:
        others = [source for source in reversed(case.tested) if source in usable]
    else:
        others = [source for source in usable if source not in case.tested]
    if others:
        pools["another"] = rest[rest["source"] == others[0]]
        both = rest[rest["source"].isin([*case.tested, others[0]])]
        by_cell = both.groupby(["label", "source"])
        smallest = by_cell["truth"].transform("size").groupby(both["label"]).transform("min")
        pools["both"] = both[by_cell.cumcount() < 2 * smallest]
    return Setting(kind, test, pools)
