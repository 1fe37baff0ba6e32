"""The plain loop and HFSS, in the unit of `benchmarks.passes`. Each is timed on a small part."""

import pandas as pd

from benchmarks.passes import seconds_an_image
from benchmarks.screening import imagenette_task
from benchmarks.speed import plain_loop, seconds
from benchmarks.tables import keep, show
from freq_shortcuts.paper.hfss import HfssSettings, hfss_mask
from freq_shortcuts.utils.memory import keep_freed_memory

_FREQUENCIES, _CANDIDATES = 3, 3  # that are timed


def measure() -> pd.DataFrame:
    task = imagenette_task()
    evaluator, images = task.runner.evaluator, task.search.of_class(0).inputs()
    audited = 2 * len(images)  # of a class
    short, bare = HfssSettings(candidates=(_CANDIDATES,)), seconds_an_image(task.model)

    def evaluations(settings: HfssSettings) -> int:
        return settings.images * sum(count for _, count in settings.stages(evaluator.grid))

    loop = seconds(lambda: plain_loop(task.model.module, images, 0, _FREQUENCIES))
    search = seconds(lambda: hfss_mask(evaluator, images, 0, short, 0))
    rows = [
        ("plain loop", audited * evaluator.grid.count, loop / len(images) / (_FREQUENCIES + 1)),
        ("HFSS", evaluations(HfssSettings()), search / evaluations(short)),
    ]
    table = pd.DataFrame(rows, columns=["way", "evaluations a class", "seconds each"])
    passes = table["evaluations a class"] * table["seconds each"] / (audited * bare)
    return table.assign(passes=passes)


if __name__ == "__main__":
    keep_freed_memory()
    keep(table := measure(), "rivals")
    show("ResNet18 on Imagenette, extrapolated", table)
