"""Which nodes a run needs."""

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.project.freshness import Freshness


def planned(requested: Pipeline, whole: Pipeline, freshness: Freshness) -> Pipeline:
    """The requested nodes that the user's inputs leave needed, and whatever those lack."""
    unneeded: set[Node] = set()
    for node in reversed(whole.nodes):
        users = {other for other in whole.nodes if set(other.inputs) & set(node.outputs)}
        if any(map(freshness.is_supplied, node.outputs)) or (users and users <= unneeded):
            unneeded.add(node)
    waiting = [node for node in requested.nodes if node not in unneeded]
    if not waiting:
        raise InputError(
            "Your own inputs leave this pipeline nothing to make. To train, set train_images= and "
            "leave out model=. To plant shortcuts, set planting.plants."
        )
    nodes = set(waiting)
    while waiting:
        for name in waiting.pop().inputs:
            producer = freshness.producer(name)
            if producer is None or producer in nodes:
                continue
            if freshness.is_optional(name) and not all(map(freshness.is_fresh, producer.inputs)):
                continue
            if not (freshness.path(name) and freshness.is_fresh(name)):
                nodes.add(producer)
                waiting.append(producer)
    return Pipeline(nodes)


def is_finished(plan: Pipeline, freshness: Freshness) -> bool:
    return all(map(freshness.is_fresh, filter(freshness.path, plan.all_outputs())))
