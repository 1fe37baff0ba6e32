"""A model and its images after the audit's first steps, for benchmarks that run their own jobs."""

from dataclasses import dataclass

from benchmarks.real_images import WORK
from freq_shortcuts import AuditSettings, Classifier
from freq_shortcuts.auditing.planning import Plan, plan_audit, split_images
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.models.binding import bind_model_to_images, running
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.jobs import JobRunner


@dataclass(frozen=True)
class Prepared:
    model: Classifier
    runner: JobRunner
    search: ImageSet
    held_out: ImageSet
    plan: Plan

    @property
    def budget(self) -> int:
        return self.plan.budget


def prepare(model: Classifier, images: ImageSource, seed: int = 0) -> Prepared:
    compute = ComputeSettings(cache=str(WORK / "jobs"))
    binding = bind_model_to_images(model, images, compute=compute)
    plan, audited = plan_audit(
        model, binding, images, None, AuditSettings(stop_near_chance=False), compute, seed
    )
    with running(model, binding) as runner:
        return Prepared(model, runner, *split_images(audited, "held_out", seed), plan)
