"""What users stored with a release, or wrote against it, still works."""

import inspect
import json
import pkgutil
import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest
import safetensors.torch
import torch
from pydantic import BaseModel

import freq_shortcuts as fs
from freq_shortcuts.command import main
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.report.summary import audit_summary
from freq_shortcuts.utils.fingerprints import fingerprint
from tests import two_sites
from tests.known import CUES, detector_task
from tests.project import ROOT
from tests.test_traces import CASES, task

CHANGELOG = ROOT / "CHANGELOG.md"
RELEASED = Path(__file__).parent / "released"
FORMAT_1, FORMAT_2, FORMAT_3, FORMAT_4, FORMAT_5 = (RELEASED / f"format_{n}" for n in range(1, 6))


@pytest.fixture(scope="module")
def audit():
    """Of `detector_task()`."""
    return fs.load(FORMAT_1 / "audit")


@pytest.mark.parametrize("name", "verdicts rates recall frequencies trials transfer".split())
def test_a_stored_table_opens_whole(audit, name):
    stored = pd.read_parquet(FORMAT_1 / "audit" / "data" / f"{name}.parquet")
    pd.testing.assert_frame_equal(getattr(audit, name)[stored.columns], stored)


def test_stored_arrays_and_settings_open_whole(audit):
    scores, pattern = audit.scores, audit.patterns[0]
    opened = {
        **{f"{name}/{top}": m for name, tops in audit.masks.items() for top, m in tops.items()},
        **{f"examples/{label}": pixels for label, pixels in audit.earlier["examples"].items()},
        **{"tested": audit.earlier["tested_masks"], "marks": audit.marks},
        **{"adcs": audit.adcs, "heat_maps": audit.heat_maps},
        **{"scores": scores.values, "stability": scores.stability, "agreement": scores.agreement},
        **{"fixed/0": pattern.fixed, "changing/0": pattern.changing},
    }
    stored = {}
    for file in (FORMAT_1 / "audit").rglob("*.safetensors"):
        stored |= safetensors.torch.load_file(file)
    torch.testing.assert_close(opened, stored, atol=0, rtol=0)
    assert (scores.method, audit.about["images"]) == ("screened", 150)
    assert audit.about["settings"]["check_frequencies"] == 60


@pytest.mark.usefixtures("no_figures")
def test_a_stored_audit_still_gives_a_report_a_comparison_and_a_remedy(audit, tmp_path):
    assert "naïve, right" in audit.save(tmp_path).read_text(encoding="utf-8")
    assert (fs.compare({"old": audit, "again": tmp_path}).overlap["overlap"] == 1).all()
    assert all(audit.earlier["tested_masks"][0, 8 + u, 8 + v] for u, v in CUES)
    model, images, labels = detector_task(seed=1)
    assert (model(fs.remedy_for(audit)(images[labels == 0])).argmax(1) != 0).all()


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("name", "cause"), [("blur", "blur"), ("label", "overlay"), ("pattern", "pattern")]
)
def test_an_audit_of_format_2_opens_whole_and_gives_a_remedy(name, cause, tmp_path):
    result = fs.load(FORMAT_2 / name)
    for file in (FORMAT_2 / name / "data").glob("*.parquet"):
        stored = pd.read_parquet(file)
        pd.testing.assert_frame_equal(getattr(result, file.stem)[stored.columns], stored)
    about = json.loads((FORMAT_2 / name / "about.json").read_text(encoding="utf-8"))
    assert result.expected_accuracy.value == about["expected_accuracy"]["value"]
    assert result.verdicts["cause"][0] == cause
    assert "ship this model yet" in result.save(tmp_path).read_text(encoding="utf-8")
    again = fs.load(tmp_path)
    pd.testing.assert_frame_equal(again.observations, result.observations)
    stored = safetensors.torch.load_file(FORMAT_2 / name / "data" / "record.safetensors")
    kept = safetensors.torch.load_file(tmp_path / "data" / "record.safetensors")
    assert set(map(fingerprint, stored.values())) <= set(map(fingerprint, kept.values()))
    with pytest.raises(fs.InputError, match="from a release before 0.3.0"):
        fs.judge(result)
    torch.manual_seed(0)
    model, images, labels = task(*CASES[name][:2]) if name in CASES else detector_task(seed=1)
    taken = (model(fs.remedy_for(result)(images)).argmax(1) == 0).float()
    assert taken[labels == 0].mean() - taken[labels != 0].mean() < 0.3


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("name", ["blur", "pattern", "sources"])
def test_an_audit_of_format_3_opens_whole_and_is_judged_as_it_was(name, tmp_path):
    result = fs.load(FORMAT_3 / name)
    for file in (FORMAT_3 / name / "data").glob("*.parquet"):
        stored = pd.read_parquet(file)
        pd.testing.assert_frame_equal(getattr(result, file.stem)[stored.columns], stored)
    assert "ship this model yet" in result.save(tmp_path).read_text(encoding="utf-8")
    stored = safetensors.torch.load_file(FORMAT_3 / name / "data" / "record.safetensors")
    kept = safetensors.torch.load_file(tmp_path / "data" / "record.safetensors")
    assert set(map(fingerprint, stored.values())) <= set(map(fingerprint, kept.values()))
    again = fs.judge(result, result.about["thresholds"])
    assert again["verdict"].tolist() == result.verdicts["verdict"].tolist()
    assert str(fs.remedy_for(result)).startswith("Erase" if name == "pattern" else "Exchange")


@pytest.mark.parametrize("name", ["accepted", "baseline"])
def test_an_audit_of_format_4_opens_whole_with_its_decisions(name):
    result = fs.load(FORMAT_4 / name)
    for file in (FORMAT_4 / name / "data").glob("*.parquet"):
        stored = pd.read_parquet(file)
        pd.testing.assert_frame_equal(getattr(result, file.stem)[stored.columns], stored)
    assert {finding.class_name for finding in result.accepted} == {"left", "right"}
    open_kinds = {"accepted": set(), "baseline": {"sources", "accuracy"}}[name]
    assert {finding.kind for finding in result.gate} == open_kinds
    assert (result.baseline is None) == (name == "accepted")


@pytest.mark.usefixtures("no_figures")
def test_shifted_images_of_format_4_keep_their_outcome(tmp_path):
    result = fs.load(FORMAT_4 / "shifted")
    assert (result.shift.outcome, result.shift.n_labelled) == ("fails", 24)
    assert result.shift.accuracy.value == result.shifted_accuracy.value == 0
    assert [finding.kind for finding in result.gate] == ["sources", "sources", "shift"]
    assert "fails on the deployment images" in result.save(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "outcome"), [("before", "fails"), ("after", "unsettled")])
def test_an_audit_of_format_5_opens_whole_with_its_deployment_images(name, outcome):
    folder = FORMAT_5 / name
    result = fs.load(folder)
    for file in (folder / "data").glob("*.parquet"):
        stored = pd.read_parquet(file)
        pd.testing.assert_frame_equal(getattr(result, file.stem)[stored.columns], stored)
    for table in ("by_class", "by_part", "confusion", "images"):
        stored = pd.read_csv(folder / f"shift_{table}.csv").select_dtypes("number").dropna(axis=1)
        opened = getattr(result.shift, table)[stored.columns]
        pd.testing.assert_frame_equal(opened, stored, check_dtype=False)
    asked = pd.read_csv(folder / "to_label.csv")["path"]
    assert result.shift.to_label["path"].tolist() == asked.tolist()
    assert result.shift.outcome == outcome and len(result.shift.listed) == 60
    assert set(result.shift.to_label["image"]) <= set(result.shift.pictures)


def test_a_fix_of_format_5_is_still_unproven_and_its_models_know_their_training():
    assert fs.compare([FORMAT_5 / "before", FORMAT_5 / "after"]).outcome == "unproven"
    weights = FORMAT_5 / "adapted_weights.safetensors"
    own = fs.load_model("tests.two_sites:Fragile", weights=weights, preprocessing=two_sites.STEPS)
    assert own.model_labelled and len(own.adapted_on) == 30
    built_in = fs.load_model(FORMAT_5 / "adapted_classifier.safetensors")
    assert built_in.model_labelled and built_in.adapted_on == (11, 22)


def test_an_old_result_never_gets_an_all_clear(audit):
    for result in (audit, fs.load(FORMAT_2 / "blur")):
        clear = replace(result, verdicts=result.verdicts.assign(verdict="none", reason=""))
        assert not clear.passes and audit_summary(clear).status == "unsure"
        assert fs.compare({"before": result, "after": clear}).outcome == "unproven"


@pytest.mark.parametrize("name", "alexnet resnet9 resnet18 resnet50 vgg16 resnet9_dense".split())
def test_a_stored_model_gives_its_answers_on_stored_images(name):
    (file,) = RELEASED.glob(f"*/{name}.safetensors")
    model = fs.load_model(file)
    images = fs.open_images(FORMAT_1 / "images.safetensors").prepared(model.preprocessing)
    logits = torch.tensor(json.loads((file.parent / "logits.json").read_text())[name])
    torch.testing.assert_close(model(images.inputs()), logits, atol=1e-3, rtol=1e-3)
    assert model.output_names == tuple((name,) for name in images.class_names)
    assert len(model.records["history"]) == 3


def _keys(settings, prefix=""):
    def sections(kind):
        if inspect.isclass(kind) and issubclass(kind, BaseModel):
            return [kind]
        return [found for part in get_args(kind) for found in sections(part)]

    for name, field in settings.model_fields.items():
        yield prefix + name
        for section in sections(field.annotation):
            yield from _keys(section, f"{prefix}{name}.")


def _arguments(function):
    """A positional argument has its place after its name."""
    for place, (name, given) in enumerate(inspect.signature(function).parameters.items()):
        yield name if given.kind is given.KEYWORD_ONLY else f"{name}@{place}"


def interface():
    """The library's names and arguments, the commands' flags, and the parameter keys."""
    names = {"parameters": list(dict.fromkeys(_keys(Parameters)))}
    for name, command in main.commands.items():
        names[f"freq-shortcuts {name}"] = [flag for p in command.params for flag in p.opts]
    for name in fs.__all__:
        value = getattr(fs, name)
        has_signature = callable(value) and value not in (fs.InputError, fs.AuditWarning)
        names[f"fs.{name}"] = list(_arguments(value)) if has_signature else []
    return names


@pytest.mark.parametrize("folder", [RELEASED, FORMAT_2, FORMAT_3, FORMAT_4, FORMAT_5])
def test_a_released_name_that_is_gone_has_its_upgrade_step(folder):
    released, now = json.loads((folder / "interface.json").read_text()), interface()
    told = set(re.findall(r"\w+", " ".join(re.findall("`(.+?)`", CHANGELOG.read_text("utf-8")))))
    for owner, names in released.items():
        if owner not in now:
            assert owner.removeprefix("fs.") in told
        gone = set(names) - set(now.get(owner, names))
        # A section that has gone takes its keys with it.
        gone = {name for name in gone if name.rpartition(".")[0] not in gone}
        assert not {
            name for name in gone if re.split("[.@]", name.strip("@0123456789"))[-1] not in told
        }


def test_no_module_hides_a_name_of_the_library():
    """Importing a module `freq_shortcuts.audit` would replace the function."""
    assert not {module.name for module in pkgutil.iter_modules(fs.__path__)} & set(fs.__all__)
