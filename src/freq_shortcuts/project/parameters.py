"""Every parameter of a study, checked as a whole."""

import re
import warnings
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.images.limits import LARGEST_SIDE
from freq_shortcuts.images.multi_label import MultiLabelImages, with_any_labels
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.planting import PlantingSettings
from freq_shortcuts.images.sources import open_images
from freq_shortcuts.images.synthetic import DatasetName, SynthesisSettings
from freq_shortcuts.models.binding import Among
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.specs import OWN_FILE
from freq_shortcuts.models.loading.tasks import is_made_here, is_probe
from freq_shortcuts.models.reference import DEFAULT_REFERENCE, REFERENCE_SIZE
from freq_shortcuts.paper.filtered_sets import FilteringSettings
from freq_shortcuts.reproduction.settings import ReproductionSettings
from freq_shortcuts.training.mitigation_settings import MitigationSettings
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.config import merged
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.paths import Local

_UNFIT_FOR_A_FOLDER = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$|^$')
# The options of the test images that also apply to the shifted ones.
_FOR_SHIFTED_IMAGES = {"classes", "skip_unreadable", "class_folders", "label", "group_column"}
# The audit's settings on which the model for one label of several depends.
_FOR_A_LABEL = {"budget", "images_per_class", "protocol", "label_threshold"}
# The parameters that tell where the images lie.
_OF_THE_IMAGES = {
    "images",
    "train_images",
    "stylised_images",
    "shifted_images",
    "ood_images",
    "ood_class_map",
    "image_root",
    "split",
    "out",
    "compare",
    "baseline",
}
_LONGEST_NAME = 200  # bytes; file systems allow 255, and a study's folders add suffixes
_LONGEST_WORD = 24  # characters that each input adds to a derived name
_NAME_DIGITS = 6  # of the fingerprint that ends a derived name
_SYNTHESIS_DIGITS = 8  # of the fingerprint that names the folder of the synthetic datasets


class Parameters(ImageOptions, ModelOptions):
    """These are all the parameters of a study. docs/settings.md describes each."""

    study: str | None = None
    seed: int = 0
    images: Local | None = None
    model: Local | None = None
    train_images: Local | None = None
    stylised_images: Local | None = None
    shifted_images: Local | None = None
    reference_model: Local | None = None
    reference_size: int = Field(default=REFERENCE_SIZE, ge=8, le=LARGEST_SIDE)
    ood_images: Local | None = None
    ood_class_map: str | dict[str, str] | None = None
    out: Local | None = None
    class_map: dict[str, int | str] | tuple[int | str, ...] | str | None = None
    predict_among: Among = "mapped"
    dataset: DatasetName | Literal["shapes"] = "syn_b1"
    compute: ComputeSettings = ComputeSettings()
    synthesis: SynthesisSettings = SynthesisSettings()
    planting: PlantingSettings = PlantingSettings()
    training: TrainingSettings = TrainingSettings()
    filtering: FilteringSettings = FilteringSettings()
    audit: AuditSettings = AuditSettings()
    mitigation: MitigationSettings = MitigationSettings()
    mitigation_example: dict[str, Any] = {}
    compare: tuple[str, ...] = ()
    baseline: Local | None = None
    pipeline: str | None = None  # what `kedro run` runs where none is named
    reproduction: ReproductionSettings = ReproductionSettings()

    @field_validator("class_map", "ood_class_map", mode="before")
    @classmethod
    def _keys_are_text(cls, mapping: Any) -> Any:
        """Refuse a class map in which YAML has read a class's name as a number or a boolean."""
        if isinstance(mapping, dict) and not all(isinstance(key, str) for key in mapping):
            raise ValueError("YAML changes names such as yes, 010 and 1.5, so put each in quotes")
        return mapping

    @field_validator("study")
    @classmethod
    def _names_a_folder(cls, study: str | None) -> str | None:
        """Refuse a study's name that can't be a folder's on every file system."""
        if study is None:
            return None
        if _UNFIT_FOR_A_FOLDER.search(study) or len(study.encode()) > _LONGEST_NAME:
            raise ValueError(
                'it names a folder, so keep it short, leave out / \\ : * ? " < > |, and neither '
                "start nor end it with a dot"
            )
        return study

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        """Refuse a parameter that would have no effect, because another one isn't set."""
        for kind, needed, is_given in (
            (ImageOptions, "images", self.own_images),
            (ModelOptions, "model", self.model),
        ):
            keys = list(self._non_default(kind))
            if keys and not is_given:
                raise ValueError(f"{keys[0]} is about your own {needed}. Set {needed}= too")
        if self.ood_class_map is not None and self.ood_images is None:
            raise ValueError("ood_class_map is set without ood_images. Set that too")
        if (self.reference_model or self.audit.shift_column) and not self.shifted_images:
            key = "reference_model" if self.reference_model else "audit.shift_column"
            raise ValueError(f"{key} is about deployment images. Set shifted_images= too")
        self.audit.check_paper({"ood_images": self.ood_images})
        self.audit.check_paper({"mitigation.remedy=dfm_x": self.mitigation.remedy == "dfm_x"})
        return self

    def _non_default(self, kind: type[ImageOptions | ModelOptions]) -> dict[str, Any]:
        """Return the options of one `kind` that differ from their defaults, as JSON holds them."""
        return self.model_dump(mode="json", include=set(kind.model_fields), exclude_defaults=True)

    @property
    def own_images(self) -> bool:
        """Whether the user brings images, in place of a built-in dataset."""
        return self.images is not None or self.train_images is not None

    @property
    def reads_every_split(self) -> bool:
        """Whether an inspection reads all the splits of `images`, and not the study's own sets."""
        return bool(self.images and not (self.train_images or self.planting.plants))

    @property
    def name(self) -> str:
        """The study's name: `study` if that is set, and else one derived from the inputs."""
        if self.study:
            return self.study
        if self.compare:
            return f"comparison-{fingerprint(self.compare)[:_NAME_DIGITS]}"
        candidates = (self.images, self.model or self.train_images, self.weights)
        inputs = [text for text in candidates if text]
        return self._derived_name(inputs) if inputs else "demo"

    def _derived_name(self, inputs: list[str]) -> str:
        """Return a name with a word for each of the `inputs`, and a fingerprint.

        The fingerprint tells apart inputs that merely share a folder's name. Without pictures, the
        name doesn't show the inputs.
        """
        resolved = [_resolved(text) for text in inputs]
        choices = [self.classes, self.split, self.label_column, self.weights_key]
        choices += [choice for choice in (self.label, self.prompt) if choice]
        words = [_word_for(text) for text in resolved] if self.audit.pictures else ["study"]
        return "-".join([*words, fingerprint(resolved, choices)[:_NAME_DIGITS]])

    def request(self, names: list[str], typed: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
        """Return the pipelines' names and the runtime parameters that a command should run.

        Args:
            names: the pipelines that the user has asked for, if any.
            typed: the parameters that the user has set.
        """
        if not names and self.pipeline:
            names = [self.pipeline]
        if "reproduction" in names:
            return names, {"study": self.study or "reproduction"} | typed
        if "mitigation" in names:
            return names, self._for_a_mitigation(typed)
        return names, typed

    def _for_a_mitigation(self, typed: dict[str, Any]) -> dict[str, Any]:
        """Return the `typed` parameters with a mitigation's defaults.

        With no inputs of the user's, it runs the example. It makes heat maps if it makes the
        paper's measures, unless the user says otherwise.
        """
        has_inputs = self.own_images or self.model or "dataset" in typed or self.planting.plants
        defaults = {} if has_inputs else self.mitigation_example
        heat_maps = self.audit.paper if self.audit.heat_maps is None else self.audit.heat_maps
        return merged(merged(defaults, typed), {"audit.heat_maps": heat_maps})

    def several_labels(self) -> tuple[str, ...]:
        """Return the labels of multi-label `images` if none is chosen, and else nothing."""
        if self.images is None or self.label is not None:
            return ()
        # The run itself looks for unreadable files, which takes long.
        options = ImageOptions.parse(self._non_default(ImageOptions) | {"skip_unreadable": False})
        location = self.images
        with warnings.catch_warnings(action="ignore"):
            images = with_any_labels(lambda _: open_images(location, options))
        return images.labels if isinstance(images, MultiLabelImages) else ()

    def for_nodes(self) -> dict[str, Any]:
        """Return the parameters as the nodes get them, with the study's name and mode settled."""
        mode = self.mitigation.mode
        if mode == "auto":
            mode = "fine_tune" if self.model else "retrain"
        return dict(self) | {
            "study": self.name,
            "class_map": None if self.label else self.class_map,  # it has picked the one output
            "mitigation": self.mitigation.changed({"mode": mode}),
        }

    def for_the_record(self) -> dict[str, Any]:
        """Return the parameters for MLflow. Without pictures, none tells where the images lie.

        The thresholds are left out. Those that the audit uses are only known once they are tuned.
        """
        hidden = set() if self.audit.pictures else _OF_THE_IMAGES
        values = self.model_dump(mode="json", exclude=hidden)
        del values["audit"]["thresholds"]
        return values

    def input_paths(self) -> list[Path]:
        """Return the files and folders that a run may read, and so must not replace."""
        inputs = (
            self.images,
            self.train_images,
            self.shifted_images,
            self.stylised_images,
            self.ood_images,
            self.weights,
            self.model,
            self.reference_model,
            self.audit.tuning.cases,
            self.class_map,
            self.ood_class_map,
        )
        paths = [Path(text).expanduser() for text in inputs if isinstance(text, str)]
        models_in_folders = [path / OWN_FILE for path in paths]
        return paths + models_in_folders

    @property
    def locations(self) -> dict[str, str]:
        """The locations of the images that the user gives, by their part in the study."""
        locations = {
            "train": self.train_images,
            "test": self.images,
            "shifted": self.shifted_images,
            "stylised": self.stylised_images,
        }
        return {part: location for part, location in locations.items() if location}

    def catalog_values(self) -> dict[str, Any]:
        """Return what `${study:KEY}` stands for in the catalog, for each key."""
        return self.model_dump(mode="json") | {
            "name": self.name,
            "synthesis": fingerprint(self.synthesis)[:_SYNTHESIS_DIGITS],
            "own_images": self._own_image_sources(),
            "split_images": self.images if self.reads_every_split else None,
            "image_options": self._non_default(ImageOptions),
            "out_after": self.out and str(Path(self.out, "after")),
            "out_comparison": self.out and str(Path(self.out, "comparison")),
            "model_options": self._non_default(ModelOptions),
            "task": self._task(),
            "reference_model": self.shifted_images and (self.reference_model or DEFAULT_REFERENCE),
            "cases": self.audit.tuning.cases,
        }

    def _own_image_sources(self) -> dict[str, dict[str, Any]]:
        """Return how `OwnImagesDataset` opens each part of the images that the user gives."""
        options = {
            "train": self._non_default(ImageOptions),
            "test": self._non_default(ImageOptions),
            "shifted": self.model_dump(mode="json", include=_FOR_SHIFTED_IMAGES),
            "stylised": self.model_dump(mode="json", include={"classes"}),
        }
        fits_on_test_images = is_probe(self.model) and not self.train_images
        sources: dict[str, dict[str, Any]] = {}
        for part, location in self.locations.items():
            sources[part] = {"location": location, "options": options[part]}
            if part == "shifted":
                sources[part]["dataset"] = self.dataset
            else:
                is_halved = fits_on_test_images and part == "test"
                sources[part]["probe_seed"] = self.seed if is_halved else None
        return sources

    def _task(self) -> dict[str, Any]:
        """Return the parameters with which `OwnModelDataset` makes a model for the images.

        That is a probe, a zero-shot model, or the model for one label. Any other needs none.
        """
        depends_on_images = self.images and (self.label or is_made_here(self.model))
        if not depends_on_images:
            return {}
        task = self.model_dump(mode="json", include={"images", "train_images", "seed", "class_map"})
        return task | {
            "options": self._non_default(ImageOptions),
            "compute": self.compute.model_dump(include={"device", "accelerate", "output_kind"}),
            "audit": self.audit.model_dump(include=_FOR_A_LABEL if self.label else set()),
        }


def _resolved(text: str) -> str:
    """Return the absolute path that `text` names if that exists, and else `text` as it is."""
    path = Path(text).expanduser()
    return str(path.resolve()) if path.exists() else text


def _word_for(text: str) -> str:
    """Return the last part of a path, or of a name like `timm:resnet18`, fit to name a folder."""
    last_part = Path(text).name.split(":")[-1]
    return re.sub(r"\W+", "_", last_part)[:_LONGEST_WORD]
