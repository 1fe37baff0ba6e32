"""How the nodes of `reproduction` are joined."""

from functools import partial, update_wrapper

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.pipelines.reproduction import nodes
from freq_shortcuts.reproduction.claims import weigh_claims
from freq_shortcuts.reproduction.settings import PARTS


def create_pipeline() -> Pipeline:
    """Return a node for each part of the reproduction, and the nodes that weigh the claims.

    Each part's node has its name as a tag, and the last nodes have the tag `claims`.
    """
    examined = [f"examined_{part}" for part in PARTS]
    part_nodes = [_examination_node(part) for part in PARTS]
    claim_nodes = [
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
    return Pipeline(part_nodes) + Pipeline(claim_nodes, tags="claims")


def _examination_node(part: str) -> Node:
    """Return the node that examines the models of one part."""
    examine_part = partial(nodes.examine_models, part=part)
    update_wrapper(examine_part, nodes.examine_models)  # Kedro shows the function's name
    return Node(
        examine_part,
        ["params:reproduction", "checkpoints", "params:compute"],
        f"examined_{part}",
        name=f"examine_{part}_models",
        tags=part,
    )
