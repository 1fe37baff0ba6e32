"""One call of `audit`, which for multi-label images is an audit of each label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from freq_shortcuts.arguments import Images, by_number, model_of, more_images, shifted_images
from freq_shortcuts.auditing.one_label import one_label
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.shifted.checks import check_shifted
from freq_shortcuts.auditing.steps import Extras, run_audit
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.images.sources import Location
from freq_shortcuts.models.binding import Among, bind_model_to_images
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Model
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.loading.tasks import Task, is_made_here, is_probe, unfitted_half
from freq_shortcuts.models.reference import ReferenceChoice
from freq_shortcuts.results import LabelResults, baseline_for


@dataclass(eq=False)
class AuditRequest:
    """The arguments of `audit` but for the test images, checked and opened where possible."""

    model: Model | Location
    preprocessing: Mapping[str, Any] | None
    class_map: ClassMap | None
    predict_among: Among
    settings: AuditSettings
    compute: ComputeSettings
    seed: int
    train_images: Images | None
    shifted_images: Images | None
    reference: ReferenceChoice
    cases: pd.DataFrame | None
    ood_images: OodImages | None
    baseline: AuditResult | LabelResults | Location | None
    _loaded: Model | None = None  # once, for all the labels

    def run(self, test: ImageSource, unnamed: bool = False) -> AuditResult:
        """Return the audit on the `test` images. If they are `unnamed`, a class is its number."""
        is_one_of_several = bool(test.order and test.order.labels)
        label = test.class_names[1] if is_one_of_several else None
        baseline = baseline_for(self.baseline, label)
        extras = Extras(self.ood_images, self.cases, baseline, self.reference)
        training = None
        if self.train_images is not None:
            training = more_images(self.train_images, label, "train")
        shifted = None
        if self.shifted_images is not None:
            shifted = shifted_images(self.shifted_images, label, test.class_names)
            check_shifted(shifted, test, self.settings)
            self.reference.check_for(shifted)
        if is_made_here(self.model):
            task = Task(test, training, self.seed, self.compute.device)
            classifier = model_of(self.model, test, unnamed, self.preprocessing, task)
        else:
            classifier = self._given_model(test, unnamed, is_one_of_several)
        if is_probe(self.model):  # it keeps its own record of the images that it was fitted on
            test = unfitted_half(test, self.seed) if training is None else test
            training = None
        class_map = None if is_one_of_several else self.class_map  # that has picked the output
        model = bind_model_to_images(classifier, test, class_map, self.predict_among, self.compute)
        images = ImageSets.of(test=test, train=training, shifted=shifted)
        result = run_audit(model, images, self.settings, self.seed, extras)
        return by_number(result) if unnamed else result

    def _given_model(self, test: ImageSource, unnamed: bool, is_one_of_several: bool) -> Model:
        """Return the user's model, or of a multi-label one, its output for the `test`'s label."""
        if self._loaded is None:
            self._loaded = model_of(self.model, test, unnamed, self.preprocessing)
        if not is_one_of_several:
            return self._loaded
        return one_label(self._loaded, test, self.class_map, self.settings, self.compute, self.seed)
