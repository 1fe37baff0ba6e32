"""What kedro-viz is given to show: a preview or a reason, and the records of each study."""

import base64
import io
import json
import os

import numpy as np
import pandas as pd
import torch
from PIL import Image

from freq_shortcuts.datasets.inputs import OwnModelDataset
from freq_shortcuts.datasets.previews import NO_PREVIEW, NOT_STORED
from freq_shortcuts.datasets.results import FilteredSetsDataset, RecordDataset, ReportDataset
from freq_shortcuts.datasets.stock import TableDataset
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.paper.filtered_sets import FilteredSets, FilteringSettings, filter_masks
from freq_shortcuts.project.viz_records import (
    StudyRun,
    clear_viz_files,
    keep_run,
    restore_viz_files,
    stored_runs,
)
from freq_shortcuts.spectrum.grid import frequency_grid


def picture_of(preview):
    return Image.open(io.BytesIO(base64.b64decode(preview)))


def reason_of(preview):
    """Return why a preview shows no content, or None if it shows some."""
    if isinstance(preview, dict):
        return preview["data"][0][0] if preview["columns"] == [NO_PREVIEW] else None
    texts = picture_of(preview).info
    return texts["Description"] if texts.get("Title") == NO_PREVIEW else None


def test_a_table_says_that_it_is_missing_empty_or_longer_than_its_preview(tmp_path):
    dataset = TableDataset(filepath=str(tmp_path / "t"), metadata={"if_empty": "None was given."})
    assert reason_of(dataset.preview()) == NOT_STORED
    dataset.save(pd.DataFrame())
    assert reason_of(dataset.preview()) == "None was given."
    dataset.save(pd.DataFrame({"a": [np.nan, *[1 / 3] * 29], "b": "text"}))
    rows = dataset.preview()["data"]
    assert rows[:2] == [["", "text"], ["0.333", "text"]]
    assert rows[-1] == ["(30 rows in all)", ""]


def test_a_damaged_file_says_that_it_cannot_be_read(tmp_path):
    (file := tmp_path / "damaged").write_text("damaged")
    for kind in (TableDataset, RecordDataset, FilteredSetsDataset):
        assert "can't be read" in reason_of(kind(filepath=str(file)).preview())


def test_a_users_model_is_named_and_not_loaded():
    dataset = OwnModelDataset("no_such_module:model", options={"weights": "best.pt"})
    assert dataset.preview()["data"] == [["model", "no_such_module:model"], ["weights", "best.pt"]]


def test_a_report_does_not_show_the_figure_of_another_kind_in_its_folder(tmp_path):
    (tmp_path / "figures").mkdir()
    Image.new("RGB", (300, 100)).save(tmp_path / "figures/overview.png")
    for name in ("report.html", "about.json"):
        (tmp_path / name).touch()
    assert reason_of(ReportDataset(path=str(tmp_path)).preview()) is None
    for kind in ("comparison", "reproduction"):
        assert reason_of(ReportDataset(of=kind, path=str(tmp_path)).preview()) == NOT_STORED


def test_the_filtered_sets_show_filtered_images(tmp_path):
    chequered = ((torch.arange(16)[:, None] + torch.arange(16)) % 2).float()
    images = ImageSet.of(chequered.expand(2, 1, 16, 16), torch.arange(2), None)
    masks = filter_masks(frequency_grid(16, 16), FilteringSettings())
    dataset = FilteredSetsDataset(filepath=str(tmp_path / "sets.safetensors"))
    dataset.save(FilteredSets(images, {name: masks[name] for name in ("original", "low_pass")}))
    sheet = picture_of(dataset.preview())
    assert sheet.info["Description"].split() == ["original", "low_pass"]
    pixels = np.asarray(sheet.convert("L"))
    assert pixels[100:200, 100:200].std() > 100
    assert pixels[100:200, 557:657].std() < 1  # the low-pass filter leaves an even grey


def test_each_study_keeps_its_own_counts_and_statuses_through_a_partial_run(tmp_path):
    counts_file = tmp_path / ".viz/stats.json"
    statuses_file = tmp_path / ".viz/kedro_pipeline_events.json"
    counts_file.parent.mkdir()

    def end_run(study, pipeline, counts, statuses=None):
        clear_viz_files(tmp_path)
        counts_file.write_text(json.dumps(counts))
        if statuses:
            statuses_file.write_text(statuses)
        keep_run(tmp_path, StudyRun(study, None, [pipeline], {}), counts)

    end_run("a", "mitigation", {"trials": {"rows": 1}, "verdicts": {"rows": 2}}, "of a")
    end_run("b", "training", {"verdicts": {"rows": 9}}, "of b")
    os.utime(tmp_path / ".viz/studies/b/run.json", (1, 1))
    end_run("a", "shortcut_analysis", {"verdicts": {"rows": 3}})
    runs = stored_runs(tmp_path)
    assert [(name, run.pipelines) for name, run in runs.items()] == [
        ("a", ["mitigation"]),
        ("b", ["training"]),
    ]
    restore_viz_files(tmp_path, "a")
    assert json.loads(counts_file.read_text()) == {"trials": {"rows": 1}, "verdicts": {"rows": 3}}
    assert statuses_file.read_text() == "of a"
    restore_viz_files(tmp_path, "never run")
    assert not counts_file.exists()
    assert not statuses_file.exists()
    (tmp_path / ".viz/studies/a/run.json").write_text("damaged")
    assert list(stored_runs(tmp_path)) == ["b"]
