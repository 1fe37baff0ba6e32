"""The paper's claims and its open questions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kedro.pipeline import Pipeline

from freq_shortcuts.pipelines.wiring import node
from freq_shortcuts.report.page import Report
from freq_shortcuts.report.reproduction_exhibits import reproduction_exhibits
from freq_shortcuts.reproduction import families
from freq_shortcuts.reproduction.examination import Examined
from freq_shortcuts.reproduction.synthetic import SyntheticModel, study_synthetic_models
from freq_shortcuts.reproduction.weighing import Weighed, weigh_claims

_PARTS: dict[str, tuple[Callable[..., Any], str]] = {
    "synthetic": (study_synthetic_models, "{scale} checkpoints"),
    "cifar10": (
        families.examine_cifar10_models,
        "published_resnet20 published_resnet56 cifar10_train cifar10_test {scale} checkpoints",
    ),
    "cifar4": (families.examine_cifar4_models, "cifar4_train cifar4_test {scale} checkpoints"),
    "imagenette": (families.examine_imagenette_models, "imagenette {scale}"),
    "pacs": (families.examine_pacs_models, "pacs_photos pacs_renditions {scale} checkpoints"),
}


def compose_reproduction_report(
    weighed: Weighed, synthetic: list[SyntheticModel], pacs: list[Examined], command: str
) -> Report:
    exhibits = reproduction_exhibits(weighed, synthetic, pacs)
    return Report(None, exhibits, "the paper's claims", command)


def announce_reproduction(page: Path) -> None:
    print(f"Report: {page}")


def create_pipeline() -> Pipeline:
    nodes = []
    for name, (function, inputs) in _PARTS.items():
        inputs = inputs.format(scale=f"params:reproduction.{name}") + " params:compute"
        nodes.append(node(function, inputs, f"examined_{name}", tags=name))
    examined = " ".join(f"examined_{name}" for name in _PARTS)
    shown = "claims examined_synthetic examined_pacs command"
    last = [
        node(weigh_claims, f"params:reproduction.least_accuracy {examined}", "claims"),
        node(compose_reproduction_report, shown, "reproduction_report"),
        node(announce_reproduction, "reproduction_report", ""),
    ]
    return Pipeline(nodes) + Pipeline(last, tags="claims")
