"""The nodes of the pipeline `reproduction`."""

from pathlib import Path

from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.reproduction_exhibits import reproduction_exhibits
from freq_shortcuts.reproduction.claims import Weighed
from freq_shortcuts.reproduction.examination import Examined
from freq_shortcuts.reproduction.families import FAMILIES
from freq_shortcuts.reproduction.settings import ReproductionSettings
from freq_shortcuts.reproduction.synthetic import SyntheticModel, study_synthetic_models


def examine_models(
    settings: ReproductionSettings, checkpoints: Path, compute: ComputeSettings, *, part: str
) -> list[SyntheticModel] | list[Examined]:
    """Return the examined models of one `part`, or none if `reproduction.parts` leaves it out."""
    if part not in settings.parts:
        return []
    if part == "synthetic":
        return study_synthetic_models(settings.synthetic, checkpoints, compute)
    data = Path(settings.data).expanduser()
    examine_family = FAMILIES[part]
    family_settings = getattr(settings, part)
    return examine_family(data, family_settings, checkpoints, compute)


def compose_reproduction_report(
    weighed: Weighed, command: str, synthetic: list[SyntheticModel], *families: list[Examined]
) -> Report:
    """Return the report of the claims, with our versions of the paper's figures and tables."""
    other_models = [model for family in families for model in family]
    exhibits = reproduction_exhibits(weighed, synthetic, other_models)
    return Report(None, exhibits, "the paper's claims", command)


def announce_reproduction(page: Path) -> None:
    """Print where the report is."""
    print(f"Report: {page}")
