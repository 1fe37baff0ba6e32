"""Every parameter of a study, checked as a whole."""

import re
import warnings
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from freq_shortcuts.auditing.settings import AuditSettings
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
from freq_shortcuts.paper.filtered_sets import FilteringSettings
from freq_shortcuts.reproduction.settings import ReproductionSettings
from freq_shortcuts.training.mitigation_settings import MitigationSettings
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.config import merged
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.paths import Local

_UNFIT_FOR_A_FOLDER = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$|^$')
_FOR_SHIFTED_IMAGES = {"classes", "skip_unreadable", "class_folders", "label", "group_column"}
_FOR_A_LABEL = {"budget", "images_per_class", "protocol", "label_threshold"}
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
_LONGEST_NAME = 200  # bytes


class Parameters(ImageOptions, ModelOptions):
    """See docs/settings.md."""

    study: str | None = None
    seed: int = 0
    images: Local | None = None
    model: Local | None = None
    train_images: Local | None = None
    stylised_images: Local | None = None
    shifted_images: Local | None = None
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
        if isinstance(mapping, dict) and not all(isinstance(key, str) for key in mapping):
            raise ValueError("YAML changes names such as yes, 010 and 1.5, so put each in quotes")
        return mapping

    @field_validator("study")
    @classmethod
    def _names_a_folder(cls, study: str | None) -> str | None:
        if study is not None and (
            _UNFIT_FOR_A_FOLDER.search(study) or len(study.encode()) > _LONGEST_NAME
        ):
            raise ValueError(
                'it names a folder, so keep it short, leave out / \\ : * ? " < > |, and neither '
                "start nor end it with a dot"
            )
        return study

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        for kind, needed, there in (
            (ImageOptions, "images", self.own_images),
            (ModelOptions, "model", self.model),
        ):
            if (keys := list(self._changed(kind))) and not there:
                raise ValueError(f"{keys[0]} is about your own {needed}. Set {needed}= too")
        if self.ood_class_map is not None and self.ood_images is None:
            raise ValueError("ood_class_map is set without ood_images. Set that too")
        self.audit.check_paper({"ood_images": self.ood_images})
        self.audit.check_paper({"mitigation.remedy=dfm_x": self.mitigation.remedy == "dfm_x"})
        return self

    def _changed(self, kind: type[ImageOptions | ModelOptions]) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(kind.model_fields), exclude_defaults=True)

    @property
    def own_images(self) -> bool:
        return self.images is not None or self.train_images is not None

    @property
    def reads_every_split(self) -> bool:
        """In an inspection."""
        return bool(self.images and not (self.train_images or self.planting.plants))

    @property
    def name(self) -> str:
        """The study's name. A derived one tells apart inputs that merely share a folder's name."""
        inputs = [text for text in (self.images, self.model or self.train_images) if text]
        if self.compare and not self.study:
            return f"comparison-{fingerprint(self.compare)[:6]}"
        inputs += [self.weights] if self.weights else []
        if self.study or not inputs:
            return self.study or "demo"
        paths = [Path(text).expanduser() for text in inputs]
        known = [str(p.resolve()) if p.exists() else t for p, t in zip(paths, inputs, strict=True)]
        words = (re.sub(r"\W+", "_", Path(t).name.split(":")[-1])[:24] for t in known)
        choices: tuple[object, ...] = (
            self.classes,
            self.split,
            self.label_column,
            self.weights_key,
        )
        choices += tuple(filter(None, (self.label, self.prompt)))
        return "-".join(
            [*(words if self.audit.pictures else ["study"]), fingerprint(known, choices)[:6]]
        )

    def request(self, names: list[str], typed: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
        """What a command runs for the pipelines `names` and the runtime parameters `typed`."""
        names = names or [self.pipeline] if self.pipeline else names
        if "reproduction" in names:
            return names, {"study": self.study or "reproduction"} | typed
        if "mitigation" not in names:
            return names, typed
        own = self.own_images or self.model or "dataset" in typed or self.planting.plants
        values = merged({} if own else self.mitigation_example, typed)
        heat_maps = self.audit.paper if self.audit.heat_maps is None else self.audit.heat_maps
        return names, merged(values, {"audit.heat_maps": heat_maps})

    def several_labels(self) -> tuple[str, ...]:
        """Return the labels of multi-label `images` if none is chosen, and else nothing."""
        if self.images is None or self.label is not None:
            return ()
        # The run itself looks for unreadable files, which takes long.
        options = ImageOptions.parse(self._changed(ImageOptions) | {"skip_unreadable": False})
        location = self.images
        with warnings.catch_warnings(action="ignore"):
            images = with_any_labels(lambda _: open_images(location, options))
        return images.labels if isinstance(images, MultiLabelImages) else ()

    def for_nodes(self) -> dict[str, Any]:
        """With the study's name, and the mode of a mitigation, settled."""
        mode = self.mitigation.mode.replace("auto", "fine_tune" if self.model else "retrain")
        return dict(self) | {
            "study": self.name,
            "class_map": None if self.label else self.class_map,  # it has picked the one output
            "mitigation": self.mitigation.changed({"mode": mode}),
        }

    def _task(self) -> dict[str, Any]:
        given = self.model_dump(
            mode="json", include={"images", "train_images", "seed", "class_map"}
        )
        return given | {
            "options": self._changed(ImageOptions),
            "compute": self.compute.model_dump(include={"device", "accelerate", "output_kind"}),
            "audit": self.audit.model_dump(include=_FOR_A_LABEL if self.label else set()),
        }

    def for_the_record(self) -> dict[str, Any]:
        """Without pictures, nothing is recorded of where the images lie."""
        hidden = set() if self.audit.pictures else _OF_THE_IMAGES
        return self.model_dump(mode="json", exclude=hidden)

    def input_paths(self) -> list[Path]:
        """The files and folders that a run reads, and so must not replace."""
        given = [self.images, self.train_images, self.shifted_images, self.weights, self.model]
        given += [self.audit.tuning.cases, self.class_map, self.ood_class_map]  # type: ignore[list-item]
        paths = [Path(text).expanduser() for text in given if isinstance(text, str)]
        return [*paths, *(path / OWN_FILE for path in paths)]

    @property
    def locations(self) -> dict[str, str]:
        """Of the user's images, by their part in the study."""
        given = (self.train_images, self.images, self.shifted_images, self.stylised_images)
        parts = zip(("train", "test", "shifted", "stylised"), given, strict=True)
        return {part: location for part, location in parts if location}

    def catalog_values(self) -> dict[str, Any]:
        """What `${study:KEY}` stands for in the catalog."""
        options = dict.fromkeys(("train", "test"), self._changed(ImageOptions))
        options["shifted"] = self.model_dump(mode="json", include=_FOR_SHIFTED_IMAGES)
        options["stylised"] = self.model_dump(mode="json", include={"classes"})
        halved = is_probe(self.model) and not self.train_images
        follows = self.images and (self.label or is_made_here(self.model))
        return self.model_dump(mode="json") | {
            "name": self.name,
            "synthesis": fingerprint(self.synthesis)[:8],
            "own_images": {
                part: {"location": location, "options": options[part]}
                | {"probe_seed": self.seed if halved and part == "test" else None}
                for part, location in self.locations.items()
            },
            "split_images": self.images if self.reads_every_split else None,
            "image_options": options["test"],
            "out_after": self.out and str(Path(self.out, "after")),
            "out_comparison": self.out and str(Path(self.out, "comparison")),
            "model_options": self._changed(ModelOptions),
            "task": self._task() if follows else {},
            "cases": self.audit.tuning.cases,
        }
