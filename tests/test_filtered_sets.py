import numpy as np
import torch
from sklearn import metrics

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.paper import filtered_sets
from tests import definitions
from tests.known import detector_task


def test_rates_and_relative_confusion_match_their_definitions():
    model, images, labels = detector_task(per_class=12, size=32)
    images, labels = images[5:], labels[5:]  # unbalanced
    evaluator = Evaluator(model, images[:2], "012")
    masks = filtered_sets.filter_masks(evaluator.grid, filtered_sets.FilteringSettings())
    assert list(masks) == "original B12 B13 B14 B23 B24 B34 low_pass high_pass".split()
    sets = filtered_sets.FilteredSets(ImageSet.of(images, labels), masks)
    counts = filtered_sets.confusion_counts(evaluator, sets)
    rates, deltas = filtered_sets.class_rates(counts), filtered_sets.relative_confusion(counts)

    band = np.digitize(np.abs(np.indices((32, 32)) - 16).max(0), [4, 8, 12]) + 1
    original = metrics.confusion_matrix(labels, model(images).argmax(1), normalize="true")
    for a, b in ((1, 2), (1, 3), (1, 4)):
        kept = torch.from_numpy(definitions.keep_only(images, np.isin(band, (a, b))))
        answers = model(kept).argmax(1)
        expected = metrics.precision_recall_fscore_support(labels, answers, zero_division=0)
        found = rates[rates["test_set"] == f"B{a}{b}"][["precision", "recall", "f1"]]
        np.testing.assert_allclose(found.T, expected[:3])
        delta = np.zeros((3, 3))
        for row in deltas[deltas["test_set"] == f"B{a}{b}"].to_dict("records"):
            delta[int(row["class"]), int(row["predicted"])] = row["delta"]
        changed = metrics.confusion_matrix(labels, answers, normalize="true")
        np.testing.assert_allclose(delta, 100 * (changed - original), atol=1e-9)
    assert deltas["delta"].min() == -100
