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
from freq_shortcuts.paper.scores import FrequencyScores, dominant_frequency_maps, score_frequencies
from freq_shortcuts.paper.transfer import ALL_RENDITIONS, rate_transfer
from freq_shortcuts.reproduction.settings import NaturalScale
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.records import Record

# The paper's three sizes of DFM, as shares of all the frequencies.
SMALLEST_TOP = 0.01
MIDDLE_TOP = 0.05
LARGEST_TOP = 0.1
TOPS = (SMALLEST_TOP, MIDDLE_TOP, LARGEST_TOP)
# The dose of each of the `TRACES` that serves as a shift.
CORRUPTIONS = {"noise": 15, "blur": 0.9, "jpeg": 25, "pixelation": 0.6, "contrast": 0.3}
_SEED = 0  # every model of a family gets the same images, split in the same way
_HFSS_IMAGES = 4  # that each candidate mask is rated on, in our short search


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
        """Return a name such as `resnet18 + augmix` or `resnet9, seed 1`."""
        name = self.architecture
        if self.augmentation:
            name += f" + {self.augmentation}"
        if self.seed is not None:
            name += f", seed {self.seed}"
        return name


@dataclass(frozen=True, eq=False)
class Examined(Record):
    """What was measured on one model of natural images. The first fields are its `Subject`'s.

    Attributes:
        accuracy: the mean of the classes' recall.
        scores: `[2, K, H, W]`, the frequency scores from each half of the images.
        adcs: `[2, K, H, W]`, the ADCS of each half.
        rates: those of the first half's DFMs on the second half, or with the protocol `same`, of
            all the images' DFMs on all of them. `flagged` says which pass the paper's rule.
        dynamics: the classes' rates early in training, if they were recorded.
        forecasts: for each class, what might foretell its failure. Empty if there is no shift.
        shifted: each class's recall, with a column for each shift.
        transfer: the DFMs' rates on the renditions, if there are any.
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
    """Return a model's scores, ADCS and DFM rates on `images`, and its recall under any shift.

    Args:
        renditions: other renditions of the classes, which are then the shift.
        corrupted: whether, with no renditions, the shift is to the `CORRUPTIONS` of the images that
            were left out of the sample.
    """
    say(f"{subject.family}: {subject.name}")
    model = bind_model_to_images(subject.model, images, compute=compute)
    settings = AuditSettings(
        paper=False, images_per_class=scale.images_per_class, stop_near_chance=False
    )
    sample = sample_images(model, ImageSets.of(test=images), None, settings, _SEED)
    halves = sample.halves
    search_half, held_out_half = halves
    rated_images = sample.images if scale.protocol == "same" else held_out_half

    shift_tables = {}
    with model.running(local=True) as runner:
        scores = [
            score_frequencies(runner, half, scale.method, scale.budget, TOPS, seed=0)
            for half in halves
        ]
        dfms = _dfms(scores, scale)
        rates = _rate_dfms(runner, rated_images, dfms, scale)
        if renditions:
            transfer = rate_transfer(runner, model, dfms, renditions, _SEED)
            shift_tables = {"transfer": transfer, "shifted": _recall_by_rendition(transfer)}
        elif corrupted:
            unseen = prepared(subject.model, _left_out_of_sample(images, scale))
            shift_tables = {"shifted": _corrupted_recall(runner, unseen)}
        if shift_tables:
            hfss_tpr = partial(_hfss_tpr, runner, search_half, rated_images, scale)
            shift_tables["forecasts"] = _our_findings(model, images, settings).assign(
                paper_rule=rates[rates["control"] == "none"].groupby("label")["flagged"].any(),
                hfss_tpr=runner.each_class(hfss_tpr),
                clean_recall=sample.recall["recall"],
            )
    return Examined(
        family=subject.family,
        name=subject.name,
        architecture=subject.architecture,
        augmentation=subject.augmentation,
        class_names=list(model.binding.display_names),
        accuracy=float(sample.recall["recall"].mean()),
        scores=torch.stack([half_scores.values.float() for half_scores in scores]),
        adcs=torch.stack([compute_adcs(half) for half in halves]),
        rates=rates,
        dynamics=subject.model.records.get("dynamics", pd.DataFrame()),
        **shift_tables,
    )


def _dfms(scores_by_half: list[FrequencyScores], scale: NaturalScale) -> dict[float, Tensor]:
    """Return the DFMs `[K, H, W]` by size: the first half's, or both's with the protocol `same`."""
    first, second = scores_by_half
    scores = first
    if scale.protocol == "same":  # the halves' scores are means, and so add up to the whole's
        scores = replace(first, values=(first.values + second.values) / 2)
    return {top: dominant_frequency_maps(scores, top) for top in TOPS}


def _rate_dfms(
    runner: JobRunner, images: ImageSet, dfms: dict[float, Tensor], scale: NaturalScale
) -> pd.DataFrame:
    """Return the rates with only each DFM kept, and whether the paper's rule has them `flagged`.

    Of the control masks, only those of the middle size are in the table.
    """
    rates = rate_masks(runner, images, {"dfm": dfms}, _SEED, scale.others)
    rates = rates.query("filter == 'kept' and (control == 'none' or top == @MIDDLE_TOP)")
    return rates.assign(flagged=passes_paper_rule(rates))


def passes_paper_rule(rates: pd.DataFrame) -> pd.Series:
    """Return whether each row's `tpr` and `fpr` pass the paper's rule."""
    return Rule().passes(rates.assign(lead=0.0))  # that rule asks for no lead, so any will do


def _recall_by_rendition(transfer: pd.DataFrame) -> pd.DataFrame:
    """Return the unfiltered recall in `transfer`: a row for each class, a column a rendition."""
    unfiltered = transfer[transfer["filter"] == "unfiltered"]
    by_rendition = unfiltered[unfiltered["rendition"] != ALL_RENDITIONS]
    return by_rendition.pivot(index="label", columns="rendition", values="tpr")


def _left_out_of_sample(images: ImageSource, scale: NaturalScale) -> ImageSource:
    """Return the images that aren't in the sample that `examine` draws."""
    is_left_out = torch.ones(len(images.labels), dtype=torch.bool)
    is_left_out[ordered_sample(images, scale.images_per_class, _SEED)] = False
    return images.subset(is_left_out)


def _corrupted_recall(runner: JobRunner, images: ImageSet) -> pd.DataFrame:
    """Return the recall with a row for each class, and a column for each of the `CORRUPTIONS`."""
    recall = {}
    for name, dose in CORRUPTIONS.items():
        pixels = traced(eight_bits(images.pixels()), TRACES[name], dose, _SEED) / 255
        predictions = runner.evaluator.clean(images.normalise(pixels)).argmax(1)
        is_correct = pd.Series((predictions == images.labels).numpy())
        recall[name] = is_correct.groupby(images.labels.numpy()).mean()
    return pd.DataFrame(recall)


def _our_findings(model: BoundModel, images: ImageSource, settings: AuditSettings) -> pd.DataFrame:
    """Return each class's `verdict` in an audit, and the `most_lost` of its recall to any edit."""
    result = run_audit(model, ImageSets.of(test=images), settings, _SEED, Extras())
    most_lost = result.findings.groupby("label")["lost"].max()
    return result.verdicts[["verdict"]].assign(most_lost=most_lost)


def _hfss_tpr(
    runner: JobRunner, search: ImageSet, rated: ImageSet, scale: NaturalScale, label: int
) -> float:
    """Return a class's TPR on `rated` images, keeping only the mask that HFSS finds on `search`."""
    settings = HfssSettings(candidates=scale.hfss, images=_HFSS_IMAGES)
    mask = runner.run(hfss_mask, search.of_class(label).inputs(), label, settings, _SEED)
    logits = runner.evaluator.edited(rated.of_class(label), partial(filtered, keep=mask))
    return float((logits.argmax(1) == label).double().mean())
