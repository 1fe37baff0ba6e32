"""A run of a grid: every cell is a study of its own, and an MLflow child run."""

from collections.abc import Callable
from typing import Any

from kedro.framework.project import pipelines
from kedro.pipeline import Pipeline
from kedro.runner import SequentialRunner

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.base.progress import say
from freq_shortcuts.experiments.grid import Cell, set_by_the_grid
from freq_shortcuts.project.cells import cell_result, print_estimate, remaining_work
from freq_shortcuts.project.failures import user_message
from freq_shortcuts.project.freshness import Freshness
from freq_shortcuts.project.runner import Study

GRID_REPORT = "grid_report"


class GridRunner(SequentialRunner):
    """Runs the pipelines `names` in each cell.

    `typed` holds the runtime parameters, and `session_with` opens a session with others.
    """

    def __init__(
        self,
        study: Study,
        names: list[str],
        typed: dict[str, Any],
        session_with: Callable[[dict[str, Any]], Any],
    ) -> None:
        super().__init__()
        if taken := set_by_the_grid(typed):
            raise InputError(f"The grid sets {listing(taken)} for each cell. Change grid.blocks.")
        self.study, self.typed, self.session_with = study, typed, session_with
        self.compares = not names or bool({GRID_REPORT, "reporting", "__default__"} & set(names))
        self.names = ["__default__"] if self.compares else names

    def run(
        self,
        pipeline: Pipeline,
        catalog: Any,
        hook_manager: Any = None,
        run_id: str | None = None,
        only_missing_outputs: bool = False,
    ) -> dict[str, Any]:
        grid = self.study.parameters.grid
        assert grid is not None
        cells = grid.cells()
        with self.study.alone(fingerprint(grid.only)[:8]) as lock:
            work = [(cell, self._remaining(cell)) for cell in cells]
            print_estimate(work)
            if grid.estimate_only:
                return {}
            waiting = [cell for cell, cost in work if cost is not None]
            freshness = Freshness(pipeline, catalog)
            with self.study.recorded(lock, catalog, hook_manager, freshness) as parent:
                for number, cell in enumerate(waiting, 1):
                    say(f"\nCell {number} of {len(waiting)}: {cell.name}")
                    tags = {f"cell.{key}": str(value) for key, value in cell.key.items()}
                    tags["mlflow.parentRunId"] = parent.id
                    with self._session(cell) as session:
                        session.run(pipeline_names=self.names, parent_tags=tags)
                if not self.compares:
                    return {}
                catalog.save("cell_results", [cell_result(c, self._catalog(c)) for c in cells])
                with self.study.alone(wait=True):
                    return super().run(pipeline, catalog, hook_manager, run_id)

    def _changes(self, cell: Cell) -> dict[str, Any]:
        name = f"{self.study.parameters.name}.{cell.name}"
        return cell.changes(self.typed) | {"study": name, "grid": None}

    def _session(self, cell: Cell) -> Any:
        return self.session_with(self._changes(cell))

    def _catalog(self, cell: Cell) -> Any:
        return self._session(cell).load_context().catalog

    def _remaining(self, cell: Cell) -> tuple[float, float] | None:
        """Every cell's inputs are checked here, before the first one starts."""
        try:
            parameters = self.study.parameters.changed(self._changes(cell))
            requested = sum((pipelines[name] for name in self.names), Pipeline([]))
            return remaining_work(requested, self._catalog(cell), parameters)
        except Exception as error:
            if (message := user_message(error)) is None:
                raise
            grid, hint = self.study.parameters.grid, ""
            if grid and cell.dataset in grid.image_sets:
                hint = (
                    f" Its folders are set in grid.image_sets.{cell.dataset}, and grid.only picks "
                    "the datasets to run."
                )
            raise InputError(f"In the cell {cell.name}: {message}{hint}") from None
