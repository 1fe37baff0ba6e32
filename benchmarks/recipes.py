"""Our inputs against each library's own, for every distinct recipe, and zero-shot answers too."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace

import pandas as pd
import timm
import torch
import transformers
from PIL import Image
from torchvision import models
from transformers.models.auto import image_processing_auto, modeling_auto

import freq_shortcuts as fs
from benchmarks.real_images import data_folder
from benchmarks.tables import keep, show
from freq_shortcuts.images.preprocessing import Preparation, Transform
from freq_shortcuts.models.loading.libraries import timm_steps, torchvision_steps
from freq_shortcuts.models.loading.recipes import of_processor
from freq_shortcuts.models.timm_models import timm_transform

SHAPES = ((500, 375), (375, 500), (481, 322), (97, 130))  # none of those that loading tries
Recipe = tuple[str, str, Callable[[], Preparation], Callable]


def of_timm() -> Iterator[Recipe]:
    keys, seen = "input_size crop_pct crop_mode interpolation mean std".split(), {}
    for name in timm.list_pretrained():
        config = timm.get_pretrained_cfg(name).to_dict()
        seen.setdefault(repr([config[key] for key in keys]), (name, config))
    for name, config in seen.values():
        model = SimpleNamespace(pretrained_cfg=config)
        yield "timm", name, partial(timm_steps, model), timm_transform(model)


def of_torchvision() -> Iterator[Recipe]:
    every = (w for name in models.list_models(models) for w in models.get_model_weights(name))
    for weights in {repr(w.transforms()): w for w in every}.values():
        theirs = weights.transforms()
        yield "torchvision", str(weights), partial(torchvision_steps, theirs), theirs


def of_transformers() -> Iterator[Recipe]:
    """The processor of each family of classifiers, as it comes. A repository can change it."""
    seen = set()
    for family in modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES:
        name = image_processing_auto.IMAGE_PROCESSOR_MAPPING_NAMES.get(family, {}).get(
            "torchvision"
        )
        if name is None or name in seen or family == "timm_wrapper":
            continue
        seen.add(name)
        processor = getattr(transformers, name)()
        if "pixel_values" in processor.model_input_names:
            yield (
                "transformers",
                name,
                partial(of_processor, processor),
                partial(_inputs, processor),
            )


def _inputs(processor, photo: Image.Image) -> torch.Tensor:
    return processor(photo, return_tensors="pt")["pixel_values"][0]


def photos() -> list[Image.Image]:
    paths = fs.open_images(data_folder("imagenette")).paths[::125]
    return [Image.open(p).convert("RGB").resize(s) for p, s in zip(paths, SHAPES, strict=True)]


def sweep() -> None:
    rows, pictures = [], photos()
    for library, name, load, theirs in (*of_timm(), *of_torchvision(), *of_transformers()):
        try:
            steps = load()
        except fs.InputError as error:
            rows.append({"library": library, "recipe": name, "by": f"refused: {error}"})
            continue
        mean, std = (torch.tensor(values).view(-1, 1, 1) for values in (steps.mean, steps.std))
        own, errors = isinstance(steps, Transform), []
        for picture in pictures:
            wanted = theirs(picture.convert("L" if steps.shape[0] == 1 else "RGB")) * std + mean
            errors.append((steps.pixels(picture) * (255 if own else 1) - 255 * wanted).abs())
        by = "the library's function" if own else "our steps"
        rows.append(
            {"library": library, "recipe": name, "by": by}
            | {"mean": max(float(e.mean()) for e in errors)}
            | {"largest": max(float(e.max()) for e in errors)}
        )
    keep(table := pd.DataFrame(rows), "recipes")
    worst = table.groupby(["library", "by"]).agg(
        recipes=("recipe", "size"), mean=("mean", "max"), largest=("largest", "max")
    )
    show("The worst differences, in grey levels", worst.reset_index())


@torch.no_grad()
def zero_shot(repository: str = "google/siglip-base-patch16-224") -> None:
    names = ["fish", "church", "golf ball"]
    images = fs.open_images(data_folder("imagenette"))
    images = images.subset(torch.arange(0, 500, 125))
    named = type(images)(images.paths, torch.tensor([0, 1, 2, 0]), tuple(names))
    model = fs.load_model(f"zero-shot:{repository}", images=named)
    ours = model(named.prepared(model.preprocessing).inputs())
    pipeline = transformers.pipeline("zero-shot-image-classification", repository, device="cpu")
    answers = pipeline(list(map(str, images.paths)), candidate_labels=names)
    theirs = [[next(a["score"] for a in row if a["label"] == n) for n in names] for row in answers]
    difference = (ours - torch.tensor(theirs).double().logit()).abs().max()
    print(f"{repository}: the logits differ by at most {difference:.2g}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.recipes", description=__doc__)
    parser.add_argument("step", choices=(steps := {"sweep": sweep, "zero_shot": zero_shot}))
    steps[parser.parse_args().step]()
