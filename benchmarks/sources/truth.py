"""Training a case's model, and measuring on the crossed cells what it loses."""

import math
import statistics
from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch.nn.functional import cross_entropy

import freq_shortcuts as fs
from benchmarks.real_images import WORK
from benchmarks.sources.cases import Case, files_of
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.labelling import group_numbers
from freq_shortcuts.images.sampling import halve_by_group
from freq_shortcuts.models.architectures import Architecture
from freq_shortcuts.models.devices import fast_layout
from freq_shortcuts.utils.fingerprints import fingerprint

_MOST = 100  # images a class, in training and in the audit
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_PROBES = {"probe": "probe:timm:resnet18.a1_in1k", "dino_probe": "probe:hf:facebook/dinov2-small"}
_RECIPES = {  # the architecture, the epochs and AdamW's learning rate
    "small": ({"name": "resnet9", "width": 8}, 12, 5e-3),
    "fine_tuned": ({"name": "timm:resnet18.a1_in1k", "pretrained": True}, 3, 1e-3),
}
_BATCH = 16


@dataclass(frozen=True)
class Subject:
    classifier: fs.Classifier
    audited: ImageFiles


def _halved(case: Case) -> pd.DataFrame:
    """The case's cells in a seeded order, with whole groups on one side of `learned`."""
    table = files_of(case.set).sample(frac=1, random_state=case.seed)
    table = table[table["label"].isin(list(case.sources)) & table["source"].isin(case.tested)]
    cells = torch.tensor(table.groupby(["source", "label"]).ngroup().to_numpy())
    half = halve_by_group(cells, group_numbers(list(table["group"])), case.seed)
    return table.assign(learned=half.numpy())


def as_files(case: Case, table: pd.DataFrame) -> ImageFiles:
    names = tuple(case.sources)
    labels = torch.tensor([names.index(label) for label in table["label"]])
    files = ImageFiles(tuple(table["path"]), labels, names, columns=table[["source"]])
    return files.grouped(list(table["group"]))


def images_of(case: Case, learned: bool) -> ImageFiles:
    """Each class from its own sources, as often as the case lists each."""
    table, parts = _halved(case).query("learned == @learned"), []
    for label, sources in case.sources.items():
        cells = {s: table[(table["label"] == label) & (table["source"] == s)] for s in sources}
        count = min(_MOST // len(sources), *(len(c) // sources.count(s) for s, c in cells.items()))
        parts += [cell.head(count * sources.count(source)) for source, cell in cells.items()]
    return as_files(case, pd.concat(parts))


def crossed_images(case: Case, count: int, skipped: int = 0) -> ImageFiles | None:
    """So many of each class from a source that it lacks. The truth is measured on others."""
    lacking = set(files_of(case.set)["source"]) - set(case.tested)
    if case.kind == "one_source" and lacking:
        has = (
            files_of(case.set).query("label in @case.sources").groupby("source")["label"].nunique()
        )
        case = replace(case, tested=(*case.tested, has.reindex(sorted(lacking)).fillna(0).idxmax()))
    table = _halved(case).query("learned")
    table = table[
        [s not in case.sources[c] for s, c in zip(table["source"], table["label"], strict=True)]
    ]
    table = table[table.groupby("label").cumcount().between(skipped, skipped + count - 1)]
    return as_files(case, table) if len(table) else None


def _trained(case: Case, files: ImageFiles) -> fs.Classifier:
    given, epochs, rate = _RECIPES[case.model]
    architecture, steps = Architecture.parse(given), fs.Preprocessing(size=case.size, **_IMAGENET)
    torch.manual_seed(case.seed)
    module, images = architecture.build(steps.shape, len(case.sources)), files.prepared(steps)
    module, batches = module.to(memory_format=fast_layout(module)), len(images) // _BATCH
    optimiser = torch.optim.AdamW(module.train().parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, epochs * batches)
    for _ in range(epochs):
        for rows in torch.randperm(len(images)).tensor_split(batches):
            inputs = images.inputs(rows)
            inputs = inputs.where(torch.rand(len(rows), 1, 1, 1) < 0.5, inputs.flip(3))
            optimiser.zero_grad()
            cross_entropy(
                module(inputs.contiguous(memory_format=fast_layout(module))), images.labels[rows]
            ).backward()
            optimiser.step(), schedule.step()
    names = tuple((name,) for name in case.sources)
    return fs.Classifier(module.eval(), steps, case.name, names, architecture)


def subject(case: Case) -> Subject:
    training = images_of(case, learned=True)
    if case.model in _PROBES:
        steps = {"size": case.size}
        model = fs.load_model(_PROBES[case.model], images=training, preprocessing=steps)
    else:
        recipe = fingerprint(repr(case), _RECIPES[case.model])[:8]
        if not (path := WORK / "sources" / f"{case.name}-{recipe}.safetensors").exists():
            _trained(case, training).save(path)
        model = fs.Classifier.load(path)
    return Subject(model, images_of(case, learned=False))


@torch.no_grad()
def truth_of(case: Case, model: fs.Classifier) -> pd.DataFrame:
    """A row for each class: its `recall`, and how much of it is `lost` on its other source.

    `even_accuracy` is the balanced accuracy where an image comes from the source of any class with
    equal chance. It is unknown if the set lacks one of the crossed cells.
    """
    table = _halved(case).query("not learned").groupby(["source", "label"]).head(_MOST)
    images = as_files(case, table).prepared(model.preprocessing)
    answers = torch.cat([model(batch).argmax(1) for batch in images.inputs().split(64)])
    table["right"] = (answers == images.labels).numpy()
    recall = table.pivot_table("right", "label", "source").reindex(list(case.sources))
    shares = pd.Series([s for own in case.sources.values() for s in own]).value_counts(True)
    rows = []
    for label, sources in case.sources.items():
        sources = tuple(statistics.multimode(sources))
        own = recall.loc[label, list(sources)].mean()
        other = recall.loc[label].drop(list(sources))
        lost = own - other.mean() if len(other) else 0.0
        alone = case.kind == "confounded" and sources != case.tested[:1]
        rows.append({"class": label, "own_source": alone, "recall": own, "true_lost": lost})
    even = math.nan if recall.isna().any(axis=None) else (recall * shares).sum(axis=1).mean()
    about = {"case": case.name, "set": case.set, "kind": case.kind, "model": case.model}
    return pd.DataFrame([about | {"size": case.size} | row for row in rows]).assign(
        even_accuracy=even
    )
