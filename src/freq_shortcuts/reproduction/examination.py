"""Everything that the claims and the open questions ask of one model of natural images."""

from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.sampling import sample_images
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.steps import Extras, run_audit
from freq_shortcuts.images.image_set import ImageSet, ImageSource, eight_bits
from freq_shortcuts.images.ordering import ordered_sample
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.images.traces import TRACES, traced
from freq_shortcuts.models.binding import BoundModel, bind_model_to_images, prepared
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.paper.hfss import HfssSettings, hfss_mask
from freq_shortcuts.paper.masks import rate_masks
from freq_shortcuts.paper.measures import compute_adcs
from freq_shortcuts.paper.rule import Rule
from freq_shortcuts.paper.scores import dominant_frequency_maps, score_frequencies
from freq_shortcuts.paper.transfer import ALL_RENDITIONS, rate_transfer
from freq_shortcuts.reproduction.settings import NaturalScale
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.records import Record

TOPS, MIDDLE_TOP = (0.01, 0.05, 0.1), 0.05
CORRUPTIONS = {"noise": 15, "blur": 0.9, "jpeg": 25, "pixelation": 0.6, "contrast": 0.3}
_SEED, _HFSS_IMAGES = 0, 4  # every model of a family gets the same images, split in the same way


@dataclass(frozen=True, eq=False)
class Subject:
    """A model, and what tells it from the others of its `family`."""

    model: Classifier
    family: str
    architecture: str
    augmentation: str = ""  # empty for a published model
    seed: int | None = None

    @property
    def name(self) -> str:
        augmented = f" + {self.augmentation}" * bool(self.augmentation)
        return self.architecture + augmented + f", seed {self.seed}" * (self.seed is not None)


@dataclass(frozen=True, eq=False)
class Examined(Record):
    """`scores` and `adcs` are `[2, K, H, W]`, from two halves of the images.

    `rates` are those of the first half's DFMs on the second half. `forecasts` has, for each class,
    what might foretell its failure, and `shifted` its recall under each shift.
    """

    family: str
    name: str
    architecture: str
    augmentation: str
    class_names: list[str]
    accuracy: float
    scores: Tensor
    adcs: Tensor
    rates: pd.DataFrame
    dynamics: pd.DataFrame
    forecasts: pd.DataFrame = field(default_factory=pd.DataFrame)
    shifted: pd.DataFrame = field(default_factory=pd.DataFrame)
    transfer: pd.DataFrame = field(default_factory=pd.DataFrame)


def examine(
    subject: Subject,
    images: ImageSource,
    scale: NaturalScale,
    compute: ComputeSettings,
    renditions: OodImages | None = None,
    corrupted: bool = False,
) -> Examined:
    """The shift, if there is one, is to `renditions` or to `corrupted` images."""
    say(f"{subject.family}: {subject.name}")
    model, most, shifts = subject.model, scale.images_per_class, {}
    bound = bind_model_to_images(model, images, compute=compute)
    settings = AuditSettings(paper=False, images_per_class=most, stop_near_chance=False)
    sample = sample_images(bound, ImageSets.of(test=images), None, settings, _SEED)
    audited = sample.images
    halves = search, held_out = sample.halves
    with bound.running(local=True) as runner:
        scores = [score_frequencies(runner, h, scale.method, scale.budget, TOPS, 0) for h in halves]
        chosen = scores[0]
        if scale.protocol == "same":  # the halves' scores are means, and so add up to the whole's
            chosen, held_out = (
                replace(chosen, values=(chosen.values + scores[1].values) / 2),
                audited,
            )
        dfms = {top: dominant_frequency_maps(chosen, top) for top in TOPS}
        rates = rate_masks(runner, held_out, {"dfm": dfms}, _SEED, scale.others)
        rates = rates.query("filter == 'kept' and (control == 'none' or top == @MIDDLE_TOP)")
        rates = rates.assign(flagged=Rule().passes(rates.assign(lead=0.0)))
        if renditions:
            transfer = rate_transfer(runner, bound, dfms, renditions, _SEED)
            plain = transfer[transfer["filter"] == "unfiltered"]
            plain = plain[plain["rendition"] != ALL_RENDITIONS]
            shifted = plain.pivot(index="label", columns="rendition", values="tpr")
            shifts = {"transfer": transfer, "shifted": shifted}
        elif corrupted:
            unseen = torch.ones(len(images.labels), dtype=torch.bool)
            unseen[ordered_sample(images, most, _SEED)] = False
            shifts = {"shifted": _corrupted_recall(runner, prepared(model, images.subset(unseen)))}
        if shifts:
            shifts["forecasts"] = _our_findings(bound, images, settings).assign(
                paper_rule=rates[rates["control"] == "none"].groupby("label")["flagged"].any(),
                hfss_tpr=runner.each_class(partial(_hfss_tpr, runner, search, held_out, scale)),
                clean_recall=sample.recall["recall"],
            )
    return Examined(
        subject.family,
        subject.name,
        subject.architecture,
        subject.augmentation,
        list(bound.binding.display_names),
        float(sample.recall["recall"].mean()),
        torch.stack([found.values.float() for found in scores]),
        torch.stack([compute_adcs(half) for half in halves]),
        rates,
        model.records.get("dynamics", pd.DataFrame()),
        **shifts,
    )


def _hfss_tpr(
    runner: JobRunner, search: ImageSet, held_out: ImageSet, scale: NaturalScale, label: int
) -> float:
    settings = HfssSettings(candidates=scale.hfss, images=_HFSS_IMAGES)
    mask = runner.run(hfss_mask, search.of_class(label).inputs(), label, settings, _SEED)
    logits = runner.evaluator.edited(held_out.of_class(label), partial(filtered, keep=mask))
    return float((logits.argmax(1) == label).double().mean())


def _our_findings(model: BoundModel, images: ImageSource, settings: AuditSettings) -> pd.DataFrame:
    """Each class's verdict, and the most recall that it loses to any edit that was tried."""
    result = run_audit(model, ImageSets.of(test=images), settings, _SEED, Extras())
    lost = result.findings.groupby("label")["lost"].max()
    return result.verdicts[["verdict"]].assign(most_lost=lost)


def _corrupted_recall(runner: JobRunner, images: ImageSet) -> pd.DataFrame:
    recall = {}
    for name, dose in CORRUPTIONS.items():
        pixels = traced(eight_bits(images.pixels()), TRACES[name], dose, _SEED) / 255
        right = runner.evaluator.clean(images.normalise(pixels)).argmax(1) == images.labels
        recall[name] = pd.Series(right.numpy()).groupby(images.labels.numpy()).mean()
    return pd.DataFrame(recall)
