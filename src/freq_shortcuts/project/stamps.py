"""A hidden stamp beside each stored dataset says that it is ours, and what it was made from.

A whole pipeline never needs to read them. A run that starts in the middle does, and so does one
with `--only-missing-outputs`, or it would report the results of other inputs as its own.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from kedro.framework.project import pipelines
from kedro.io.core import VersionNotFoundError
from kedro.pipeline import Pipeline

from freq_shortcuts.datasets.base import GivenDataset, StoredDataset
from freq_shortcuts.datasets.results import FirstReportDataset, ReportDataset
from freq_shortcuts.models.class_map import BY_ORDER, read_class_map
from freq_shortcuts.models.loading.user_code import imported
from freq_shortcuts.project.places import Place, Recipe
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint, source_fingerprint
from freq_shortcuts.utils.folders import check_replaceable

# The settings that only the node `judge` and those after it use.
_VERDICT_SETTINGS = {
    "thresholds",
    "paper_rule",
    "alpha",
    "accept",
    "min_accuracy",
    "illustrated",
    "pictures",
}
# A stamp's key for those settings, and for the baseline.
_VERDICT_SETTINGS_KEY = "the settings of the verdicts"
# A stamp's keys are shown to the user, who doesn't know these inputs by the catalog's names.
_USERS_WORDS = {"own_images": "images", "own_model": "the model's name or file"}


class Stamps:
    """This checks and writes the stamps for one run of `pipeline`.

    Attributes:
        datasets: the catalog's datasets that the run makes or takes from an earlier run, by name.
    """

    def __init__(self, pipeline: Pipeline, catalog: Any) -> None:
        self._catalog = catalog
        self._whole_pipeline = _whole_pipeline_around(pipeline)
        self._reused = sorted(pipeline.inputs() & self._whole_pipeline.all_outputs())
        self._outputs = sorted(pipeline.all_outputs())
        self.datasets = {name: catalog.get(name) for name in (*self._reused, *self._outputs)}
        self._places = _places_of(self.datasets, catalog)
        self._cached_fingerprint = cache(self._input_fingerprint)

    def check(self, inputs: list[Path]) -> None:
        """Refuse stale inputs, and outputs that would replace a foreign file or an input.

        `inputs` are the user's files and folders that the run reads.
        """
        for name in self._reused:
            reason = self._why_stale(name)
            if reason:
                raise InputError(
                    f"This part of the pipeline starts from a stale or missing result: for {name}, "
                    f"{reason}. Give the settings of the earlier run, or run the whole pipeline."
                )
        input_paths = {path.resolve() for path in inputs}
        for name in self._outputs:
            for target in self._replaced_files(name):
                if target.resolve() in input_paths:
                    raise InputError(
                        f"{target} is an input of this run, which would replace it. Copy it "
                        "elsewhere, or set another out= or study=."
                    )

    def outdated(self) -> list[str]:
        """Return the stored outputs that this run's inputs and settings wouldn't give again.

        A report shows all the rest, so it is outdated as soon as any of that is made anew.
        """
        stored = [name for name in self._outputs if name in self._places or self._exists(name)]
        stale = [name for name in stored if not self._is_current(name)]
        # A study of the user's own images leaves some folders unmade.
        stale = [name for name in stale if self._exists(name) or self._places[name].is_file]
        reports = [name for name in stored if self._is_final_report(name)]
        return sorted({*stale, *reports}) if stale else []

    def clear(self, names: Iterable[str]) -> None:
        """Stamp files before they are written, so that a killed run leaves none without a stamp."""
        for name in names:
            if self._is_stamped(name) and not self._places[name].versioned:
                self._places[name].write_stamp({})

    def finish(self, names: Iterable[str]) -> None:
        """Record what the datasets that this run has saved were made from."""
        for name in sorted(names):
            if self._is_stamped(name) and name in self._whole_pipeline.all_outputs():
                recipe = self._recipe(name) | {_VERDICT_SETTINGS_KEY: self._verdict_fingerprint()}
                self._written_at(name).write_stamp(recipe)

    def _replaced_files(self, name: str) -> list[Path]:
        """Return the local files that saving a dataset would replace. Each must be ours."""
        dataset = self.datasets[name]
        place = self._places.get(name)
        if place is None or place.local_path is None or self._is_own_model(name):
            return []
        if place.versioned and place.local_path.is_file():
            raise InputError(
                f"The catalog versions {name}, which needs a folder at {place.local_path}. Move "
                "the file that is there away."
            )
        files = [Path(self._written_at(name).path)] if place.is_file else []
        for file in files:
            check_replaceable(file.parent, [file.name])
        if isinstance(dataset, StoredDataset):
            dataset.check_replaceable()
            return dataset.targets()
        return files

    def _exists(self, name: str) -> bool:
        return self._catalog.exists(name)

    def _is_own_model(self, name: str) -> bool:
        """Return whether the dataset stands for the user's model, and so stores nothing."""
        return name == "classifier" and not self.datasets[name].targets()

    def _is_stamped(self, name: str) -> bool:
        return name in self._places and not self._is_own_model(name)

    def _is_final_report(self, name: str) -> bool:
        """Return whether the dataset is a report that no later node replaces."""
        dataset = self.datasets[name]
        return isinstance(dataset, ReportDataset) and not isinstance(dataset, FirstReportDataset)

    def _written_at(self, name: str) -> Place:
        """Return where this run saves a dataset, which for a versioned one is its new version."""
        place = self._places[name]
        if place.versioned:
            return place.of_version(self.datasets[name].resolve_save_version())
        return place

    def _stored_recipe(self, name: str) -> Recipe:
        """Return the stamp of the data that a load would give. It is empty if there is none."""
        place = self._places.get(name)
        if place and place.versioned:
            try:
                place = place.of_version(self.datasets[name].resolve_load_version())
            except VersionNotFoundError:
                return {}
        if place is None:
            return {}
        if not place.exists() and name != "images":  # a user's own images leave that folder unmade
            return {}
        return place.read_stamp()

    def _why_stale(self, name: str) -> str | None:
        """Return why a stored dataset can't be started from, if it can't."""
        if self._is_own_model(name):
            return None
        stored = self._stored_recipe(name)
        if not stored:
            return "no run with these inputs has stored it"
        for key, digest in self._recipe(name).items():
            if stored.get(key) != digest:
                return f"{key} has changed"
        return None

    def _is_current(self, name: str) -> bool:
        """Return whether this run would store what is there, so that its node may be skipped."""
        if name not in self._whole_pipeline.all_outputs() or self._why_stale(name):
            return False
        if getattr(self.datasets[name], "copy", None):
            return False  # no stamp says what the user's own folder holds
        if self._is_own_model(name) or "audit" not in self._recipe(name):
            return True
        if self._catalog.get("baseline").source:
            return False  # nor what the baseline held
        return self._stored_recipe(name).get(_VERDICT_SETTINGS_KEY) == self._verdict_fingerprint()

    def _verdict_fingerprint(self) -> str:
        """Return a fingerprint of what a run from the node `judge` may change."""
        settings = self._catalog.load("params:audit").model_dump(
            mode="json", include=_VERDICT_SETTINGS
        )
        return fingerprint(settings, self._catalog.get("baseline").source)

    def _recipe(self, name: str) -> Recipe:
        """Return a fingerprint of the code, and of each parameter and input behind a dataset."""
        recipe: Recipe = {}
        for input_name in sorted(self._whole_pipeline.to_outputs(name).inputs()):
            key = _USERS_WORDS.get(input_name, input_name.removeprefix("params:"))
            recipe[key] = self._cached_fingerprint(input_name)
        recipe["the code"] = source_fingerprint()
        return recipe

    def _input_fingerprint(self, name: str) -> str | None:
        """Return the fingerprint of one of the whole pipeline's inputs.

        It is None for what the user hasn't given, and for the baseline, which counts among the
        settings of the verdicts.
        """
        dataset = self._catalog.get(name)
        if isinstance(dataset, GivenDataset):
            if name == "baseline" or not dataset.source:
                return None
            return fingerprint(dataset if hasattr(dataset, "fingerprint") else dataset.load())
        if name.startswith("params:"):
            return fingerprint(self._parameter_content(name))
        return fingerprint(None)  # such as a checkpoint's path, which changes no result

    def _parameter_content(self, name: str) -> Any:
        """Return a parameter's value, with the code or the file's content that it names.

        The settings of the verdicts are left out, since they have a fingerprint of their own.
        """
        value = self._catalog.load(name)
        if name == "params:audit":
            settings = value.model_dump(mode="json", exclude=_VERDICT_SETTINGS)
            return settings, [imported(finder) for finder in value.finders]
        if name == "params:class_map" and isinstance(value, str) and value != BY_ORDER:
            return read_class_map(Path(value).expanduser())
        return value


def _whole_pipeline_around(pipeline: Pipeline) -> Pipeline:
    """Return the pipeline that leads from the user's inputs to the datasets of `pipeline`."""
    has_second_audit = any(name.startswith("after.") for name in pipeline.datasets())
    study = pipelines["mitigation" if has_second_audit else "__default__"]
    return study + pipelines["reproduction"]


def _places_of(names: Iterable[str], catalog: Any) -> dict[str, Place]:
    """Return where the catalog stores each of these datasets. Those in memory are left out."""
    places = {}
    for name in names:
        entry = catalog.config_resolver.resolve_pattern(name)
        place = Place.of(entry or {})
        if place:
            places[name] = place
    return places
