"""The time and the memory of the check, on a folder of 100,000 images. It needs an idle machine."""

import resource
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch
from torchvision.transforms.functional import to_pil_image

import freq_shortcuts as fs
from benchmarks.real_images import WORK, data_folder
from benchmarks.tables import keep, show
from freq_shortcuts.arguments import shifted_images
from freq_shortcuts.auditing.differences import gaps_of
from freq_shortcuts.auditing.sampling import sample_images
from freq_shortcuts.auditing.shifted.estimating import estimate_shift
from freq_shortcuts.auditing.shifted.explaining import explain_shift
from freq_shortcuts.auditing.shifted.features import extract_features
from freq_shortcuts.auditing.shifted.following import follow_parts
from freq_shortcuts.auditing.shifted.predictions import predict_shifted
from freq_shortcuts.auditing.sources import measure_sources
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.binding import bind_model_to_images
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.reference import ReferenceChoice

FILES = 100_000
_WEEKS = 4
_MODEL = "timm:resnet18.a1_in1k"


def large_folder() -> Path:
    """Crops of Imagenette's other photos at 64 px, so that the model does worse on them."""
    folder = WORK / "deployment" / "large"
    if not (folder / f"week {(FILES - 1) % _WEEKS}" / f"{FILES - 1}.jpg").exists():
        steps = fs.Preprocessing(size=96, mean=0, std=1)
        photos = fs.open_images(data_folder("imagenette_train")).prepared(steps)
        for number in range(FILES):
            turn, row = divmod(number, len(photos))
            top, left = (6 * place for place in divmod(turn, 6))
            crop = photos.store[photos.rows[row : row + 1]][0, :, top : top + 64, left : left + 64]
            (week := folder / f"week {number % _WEEKS}").mkdir(parents=True, exist_ok=True)
            to_pil_image(crop).save(week / f"{number}.jpg")
    return folder


@torch.no_grad()
def bare_pass(model: fs.Classifier, files: ImageSource) -> float:
    """The seconds to read the files and run the model on them."""
    start = time.perf_counter()
    images = files.prepared(model.preprocessing)
    for rows in torch.arange(len(images)).split(16):
        model(images[rows])
    return time.perf_counter() - start


def measure(folder: Path, cache: str) -> dict[str, float]:
    """The check is all that shifted images add to an audit, from listing the folder on."""
    settings = fs.AuditSettings(paper=False)
    test = fs.open_images(data_folder("imagenette"))
    model = bind_model_to_images(fs.load_model(_MODEL), test, compute=ComputeSettings(cache=cache))
    start = time.perf_counter()
    gaps_of(sample_images(model, ImageSets.of(test=test), None, settings, 0))
    without_them = time.perf_counter() - start

    start = time.perf_counter()
    choice = ReferenceChoice()
    images = ImageSets.of(test=test, shifted=shifted_images(folder, None, test.class_names))
    sample = sample_images(model, images, None, settings, 0)
    gaps = gaps_of(sample)
    predictions = predict_shifted(model, images, sample)
    features = extract_features(choice, model, images, sample, gaps, predictions)
    evidence = estimate_shift(predictions, features, sample, settings)
    evidence = follow_parts(evidence, predictions, features, sample, settings)
    evidence = explain_shift(evidence, model, images, sample, predictions)
    measure_sources(model, images, sample, predictions, evidence, settings)
    seconds = time.perf_counter() - start - without_them
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(evidence.shift)

    used = predictions.source(images, predictions.table)
    reference = choice.reference.model
    bare = bare_pass(model.classifier, used) + bare_pass(reference, used)
    bare += bare_pass(reference, test.subset(sample.rows[features.test_rows]))
    sizes = {"files": predictions.n_given, "used": len(used.labels)}
    return sizes | {"seconds": seconds, "bare": bare, "passes": seconds / bare, "peak_gb": peak}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table = pd.DataFrame([measure(large_folder(), scratch)])
    keep(table, "deployment_speed")
    show("The check on a large folder", table)
