"""How the nodes of `reproduction` are joined."""

from functools import partial, update_wrapper

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.reproduction import nodes
from freq_shortcuts.reproduction.claims import weigh_claims
from freq_shortcuts.reproduction.settings import PARTS


def create_pipeline() -> Pipeline:
    """Each part has its name as a tag, and the last nodes have the tag `claims`."""
    examined = [f"examined_{part}" for part in PARTS]
    parts = [
        Node(
            update_wrapper(partial(nodes.examine_models, part=part), nodes.examine_models),
            ["params:reproduction", "checkpoints", "params:compute"],
            f"examined_{part}",
            name=f"examine_{part}_models",
            tags=part,
        )
        for part in PARTS
    ]
    last = [
        Node(
            weigh_claims,
            ["params:reproduction.least_accuracy", *examined],
            "claims",
            name="weigh_claims",
        ),
        Node(
            nodes.compose_reproduction_report,
            ["claims", "command", *examined],
            "reproduction_report",
            name="compose_reproduction_report",
        ),
        Node(
            nodes.announce_reproduction, "reproduction_report", None, name="announce_reproduction"
        ),
    ]
    return Pipeline(parts) + Pipeline(last, tags="claims")
