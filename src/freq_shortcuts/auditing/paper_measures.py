"""The steps of an audit that make the paper's own measures. The verdicts don't use them."""

from dataclasses import dataclass, field, replace

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.evidence import Evidence
from freq_shortcuts.auditing.heat_maps import heat_maps
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.sampling import budget_of
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.threshold_selection import chosen_in
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.paper.masks import Masks, rate_masks, unfiltered_rates
from freq_shortcuts.paper.measures import compute_adcs, searched_masks
from freq_shortcuts.paper.rule import Rule, paper_columns
from freq_shortcuts.paper.scores import FrequencyScores, dominant_frequency_maps, score_frequencies
from freq_shortcuts.paper.transfer import rate_transfer
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.schemas import RATES, TRANSFER, VERDICT_TABLE


@dataclass(frozen=True, eq=False)
class Searched(Record):
    """The paper's scores, and the masks of every search. Without its measures, both are empty."""

    scores: FrequencyScores | None
    masks: Masks


@dataclass(frozen=True, eq=False)
class Rated(Record):
    """What the model makes of filtered images, and of images with one wave added."""

    rates: pd.DataFrame
    transfer: pd.DataFrame
    heat_maps: Tensor | None
    unfiltered: pd.DataFrame = field(default_factory=pd.DataFrame)


def adcs_of(sample: AuditSample, paper: bool) -> Tensor:
    """Return `[K, H, W]`: the accumulative difference of class-wise average spectra (ADCS).

    Without the `paper`'s measures it has no rows.
    """
    if paper:
        return compute_adcs(sample.images)
    return torch.zeros(0, *sample.images.shape[1:])


def search_dfms(
    model: BoundModel, sample: AuditSample, evidence: Evidence, settings: AuditSettings
) -> Searched:
    """Return the frequency scores, their dominant frequency maps (DFMs), and any further masks.

    This step takes longest. It comes after the verdicts' `evidence`, whose budget it keeps to.
    """
    if not settings.paper:
        return Searched(None, {})
    images = sample.halves[0]
    checked = settings.check_frequencies or 0
    with model.running() as runner:
        scores = score_frequencies(
            runner, images, settings.method, evidence.budget, settings.tops, sample.seed, checked
        )
        masks = {"dfm": {top: dominant_frequency_maps(scores, top) for top in settings.tops}}
        for name in settings.search:
            if name != "dfm":
                options = getattr(settings, name)
                masks[name] = searched_masks(runner, images, name, options, sample.seed)
    return Searched(scores, masks)


def rate_dfms(
    model: BoundModel,
    sample: AuditSample,
    searched: Searched,
    ood_images: OodImages | None,
    settings: AuditSettings,
) -> Rated:
    """Return the masks' rates on the held-out images, and any heat maps.

    The masks are the dominant frequency maps (DFMs), and any that another search has found. This is
    the last step that runs the model, so it releases the workers of any Dask cluster.
    """
    _, images = sample.halves
    rates = RATES.of()  # the tables stay empty if no masks were searched for
    transfer = TRANSFER.of()
    unfiltered = pd.DataFrame()
    maps = None
    with model.running() as runner:
        if searched.masks:
            rates = rate_masks(runner, images, searched.masks, sample.seed)
            unfiltered = unfiltered_rates(images, sample.seed)
            transfer = rate_transfer(runner, model, searched.masks["dfm"], ood_images, sample.seed)
        if settings.heat_maps:
            budget = budget_of(runner.evaluator, settings)
            by_class = heat_maps(runner, images, settings.heat_map_norm, budget, sample.seed)
            maps = torch.stack(by_class)
    model.leave_cluster()
    return Rated(rates, transfer, maps, unfiltered)


def with_the_papers_measures(
    result: AuditResult, adcs: Tensor, searched: Searched, rated: Rated, paper_rule: Rule
) -> AuditResult:
    """Return the result with the paper's measures, and each class's outcome under its rule."""
    result = replace(result, heat_maps=rated.heat_maps)
    if searched.scores is None:
        return result
    tuned_rule = chosen_in(result.trials, Rule)
    columns = paper_columns(rated.rates, paper_rule, tuned_rule)
    return replace(
        result,
        verdicts=VERDICT_TABLE.of(result.verdicts.assign(paper_measures="measured", **columns)),
        rates=rated.rates,
        unfiltered_rates=rated.unfiltered,
        transfer=rated.transfer,
        masks=searched.masks,
        scores=searched.scores,
        adcs=adcs,
        provenance=result.provenance.model_copy(update={"tuned_rule": dict(tuned_rule)}),
    )
