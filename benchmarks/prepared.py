"""A model and its images after the audit's first steps, for benchmarks that run their own jobs."""

from dataclasses import dataclass

from benchmarks.real_images import WORK
from freq_shortcuts import AuditSettings, Classifier
from freq_shortcuts.auditing.sampling import budget_of, sample_images
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.binding import bind_model_to_images
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.jobs import JobRunner


@dataclass(frozen=True)
class Prepared:
    model: Classifier
    runner: JobRunner
    search: ImageSet
    held_out: ImageSet
    budget: int


def prepare(model: Classifier, images: ImageSource, seed: int = 0) -> Prepared:
    compute = ComputeSettings(cache=str(WORK / "jobs"))
    bound = bind_model_to_images(model, images, compute=compute)
    settings = AuditSettings(stop_near_chance=False)
    sample = sample_images(bound, ImageSets.of(test=images), None, settings, seed)
    with bound.running() as runner:
        return Prepared(model, runner, *sample.halves, budget_of(runner.evaluator, settings))
