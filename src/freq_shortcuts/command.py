"""The command `freq-shortcuts`. Its flags are parameters of the pipelines, by shorter names."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from freq_shortcuts.project.exit_statuses import (
    FOUND,
    INACCURATE,
    INCONCLUSIVE,
    of_a_proof,
    of_an_audit,
    of_an_inspection,
)
from freq_shortcuts.project.failures import plain_failures
from freq_shortcuts.project.launching import DATA_FOLDER, packaged_conf, quiet_kedro
from freq_shortcuts.project.typed_params import parse_params
from freq_shortcuts.utils.errors import NothingToDo, listing
from freq_shortcuts.utils.version import VERSION

_SECTIONS = {
    "preprocessing": "size resize squash interpolation mean std channels white transform".split(),
    "audit": "method budget images_per_class search check_frequencies label_threshold".split()
    + ["source_column", "accept", "min_accuracy"],
    "compute": "device batch_size cluster output_kind".split(),
    "mitigation": ["remedy", "mode", "only_these_classes"],
    "mitigation.fine_tuning": ["epochs", "learning_rate"],
}
_LISTS = ("size", "mean", "std", "search", "classes")

# Each is a flag, what it takes (None for a switch), and its help.
_MODEL = [
    ("--weights", "FILE", "Your weights for MODEL: safetensors, a state dict or a checkpoint."),
    ("--weights-key", "KEY", "Which set to take from a checkpoint with several, such as ema."),
    ("--allow-pickle", None, "Load a file that needs unpickling. It can run any code."),
    ("--prompt", "TEXT", "For zero-shot, with {} for the class. Default: This is a photo of {}."),
    ("--outputs", "N", "The model's number of outputs. By default, that of the weights."),
    ("--output-kind", "NAME", "logits, probabilities or sigmoids. By default the outputs tell."),
    ("--size", "N|H,W", "The model's input size in pixels."),
    ("--resize", "N", "Resize the shorter side to this, then crop the centre. Default: the size."),
    ("--squash", None, "Resize without keeping the aspect ratio, as Resize((H, W)) does."),
    ("--interpolation", "NAME", "bilinear (the default), bicubic, nearest or lanczos."),
    ("--mean", "R,G,B", "Subtracted from pixels in [0, 1]. One value serves all channels."),
    ("--std", "R,G,B", "What they are then divided by. For no normalisation: --mean 0 --std 1."),
    ("--white", "N", "The value of white in 16-bit files, such as 4095. By default it is found."),
    ("--channels", "N", "1, 3, or the files' number of bands. By default, what the model takes."),
    (
        "--transform",
        "MODULE:NAME",
        "Your function from a PIL image to the input, in place of those.",
    ),
    (
        "--class-map",
        "FILE|order",
        "Each class's output: a CSV file with the columns class and output, a JSON file, "
        "'{cat: 281, dog: 207}', or order. Default: by name or WordNet id, else in sorted order.",
    ),
    (
        "--label-threshold",
        "P",
        "The probability above which a label is present, or '{Mass: 0.2}'. Default: the best one.",
    ),
    ("--predict-among", "mapped|all", "Predict among your classes (the default), or all outputs."),
]
_IMAGES = [
    ("--classes", "A,B", "Only these classes."),
    ("--split", "NAME", "Where the images have splits. Default: test, else val. Or all."),
    ("--group-column", "NAME", "Of a list, such as patient: no group is both searched and rated."),
    (
        "--path-column",
        "NAME",
        "Of a list, if it isn't called path or the like. Or {site}/{id}.png.",
    ),
    ("--label-column", "NAME", "Of a list, if it isn't called label, class or the like."),
    ("--label", "NAME", "Of a multi-label list: only this label, present against absent."),
    ("--image-root", "FOLDER", "Where a list's paths start, or a torchvision dataset lies."),
    ("--class-folders", None, "The folders are the classes, even if they look like patients."),
    ("--download", None, "Let torchvision download its dataset."),
    ("--skip-unreadable", None, "Leave out unreadable files, and list them in the report."),
    ("--no-pictures", None, "Leave out the images, their files' names and columns' values."),
    ("--seed", "N", "Default: 0."),
    ("--study", "NAME", "The name of the run in MLflow. By default it is derived from the inputs."),
]
_EFFORT = [
    (
        "--shifted-images",
        "IMAGES",
        "Images of the same classes from another source. About 10 a class settle a doubt.",
    ),
    (
        "--source-column",
        "NAME",
        "Of a list, or institution or device for DICOM: each image's source.",
    ),
    ("--method", "NAME", "Of the paper's scores: auto, exact, screened, gradient or bisected."),
    ("--budget", "N", "Model evaluations a class for those scores. Default: by the model's cost."),
    ("--images-per-class", "N", "At most this many. Verdicts need 20, and 50 is good."),
    ("--search", "NAME", "learned or hfss, to rate their masks beside the paper's DFMs."),
    ("--check-frequencies", "N", "Estimate approximate scores' error from N exact ones a class."),
    ("--no-paper", None, "Skip the paper's measures. The verdicts are the same, and come sooner."),
    ("--device", "NAME", "auto, cpu, cuda, cuda:1 or mps."),
    ("--batch-size", "N", "By default it follows from the image size."),
    ("--cluster", "N|ADDRESS", "A number of local Dask workers, or a scheduler's address."),
]


def _flags(rows: list[tuple[str, str | None, str]]) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        for flag, takes, text in reversed(rows):
            kind: dict[str, Any] = {"metavar": takes} if takes else {"is_flag": True}
            function = click.option(flag, help=text, default=None, **kind)(function)
        return function

    return decorate


def _listed(flag: str, text: str) -> list[str]:
    """Return the items of a list, which may stand in brackets. A name may end in one, too."""
    separator = {"classes": ",", "size": r"[,\sx]+"}.get(flag, r"[,\s]+")
    text = text.strip()
    if text[:1] + text[-1:] in ("[]", "()"):
        text = text[1:-1].strip()
    return [part.strip() for part in re.split(separator, text)]


def _parameters(flags: dict[str, Any], settings: tuple[str, ...]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in flags.items():
        if value is None or value is False or value == ():
            continue
        section = next((f"{key}." for key, names in _SECTIONS.items() if name in names), "")
        if isinstance(value, tuple):  # a flag that is given once for each name, as it is typed
            value = list(value)
        elif name in _LISTS and value != "imagenet10":
            value = _listed(name, value)
        elif name in ("class_map", "label_threshold") and value.startswith(("[", "{")):
            value = parse_params([f"{name}={value}"])[name]
        elif name == "channels" and value.isdecimal():
            value = int(value)
        values |= (
            {f"audit.{name[3:]}": False} if name.startswith("no_") else {section + name: value}
        )
    return parse_params([values, *settings])


_workspace = click.option(
    "--workspace",
    default=".",
    metavar="FOLDER",
    type=Path,
    help="For mlflow.db, and the data that a killed run resumes from. Default: the working folder.",
)
_settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Any other parameter, such as audit.thresholds.far=6.",
)


def _run(pipeline: str, typed: dict[str, Any], workspace: Path) -> Any:
    """In a hidden project inside `workspace`. Returns the catalog."""
    quiet_kedro(packaged_conf())
    from kedro.framework.project import configure_project, settings
    from kedro.framework.session import KedroSession

    from freq_shortcuts.cli import request
    from freq_shortcuts.utils.folders import check_folder

    check_folder(workspace.expanduser(), "the workspace")
    configure_project("freq_shortcuts")
    # kedro-viz's hooks would write into whichever Kedro project lies above the working folder.
    settings.set("DISABLE_HOOKS_FOR_PLUGINS", (*settings.DISABLE_HOOKS_FOR_PLUGINS, "kedro-viz"))
    (root := workspace.expanduser().resolve() / DATA_FOLDER).mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), (root / ".gitignore").open("x") as file:
        file.write("*\n")
    where: dict[str, Any] = {
        "project_path": root,
        "env": "base",
        "conf_source": str(packaged_conf()),
    }
    with request([pipeline], typed, **where) as (names, values):
        session = KedroSession.create(runtime_params=values, **where)
        session.run(pipeline_names=names)
    return session.load_context().catalog


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION)
def main() -> None:
    """Find the frequency shortcuts that an image classifier has learned."""


@main.command()
@click.option("--images", required=True, metavar="IMAGES", help="See above.")
@click.option("--model", required=True, metavar="MODEL", help="See above.")
@click.option(
    "--train-images",
    metavar="IMAGES",
    help="What the model was trained on. Images that repeat them are no evidence. A probe is "
    "fitted on them, or else on half of the images.",
)
@click.option("--out", metavar="FOLDER", help="For report.html, verdicts.csv and the rest.")
@click.option(
    "--fail-on",
    type=click.Choice(["shortcut"]),
    help=f"Exit with {FOUND} where the report says not to ship, and with {INCONCLUSIVE} where it "
    "can't say. An error exits with 1, and a mistaken flag with 2.",
)
@click.option(
    "--baseline", metavar="FOLDER", help="An earlier audit. Only what is new or worse fails."
)
@click.option(
    "--accept", multiple=True, metavar="CLASS", help="Its look is its subject, so it passes."
)
@click.option(
    "--min-accuracy",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help=f"Exit with {INACCURATE} if the accuracy is below this, such as 0.8: on the shifted "
    "images, without a shortcut, or if an inconclusive class turns out to have one.",
)
@_flags(_MODEL + _IMAGES + _EFFORT)
@_settings
@_workspace
def audit(fail_on: str | None, settings: tuple[str, ...], workspace: Path, **flags: Any) -> None:
    """Test each class of a model for a frequency shortcut, and write a report.

    \b
      freq-shortcuts audit --images photos --model timm:resnet18.a1_in1k --out report
      freq-shortcuts audit --images test.csv --model torchvision:resnet18 --weights best.pt \\
          --size 224 --resize 256 --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --out report

    \b
    IMAGES, about 50 a class that the model was not trained on:
      FOLDER              a folder for each class, with or without train/val/test above them
      FILE.csv, .xlsx, …  a list with the columns path and label, and maybe split
      FILE.parquet        the same, or Hugging Face's files, or a folder of those
      FILE.npz            the arrays images and labels
      torchvision:NAME    a dataset, such as torchvision:CIFAR10

    \b
    MODEL:
      timm:NAME, torchvision:NAME, hf:REPO   with published weights (a download), or --weights
      MODULE:FUNCTION, FILE.py:FUNCTION      your function that returns the model
      FILE.pt2, FILE.pt, FILE.onnx           torch.export, TorchScript or ONNX
      runs:/ID/model, models:/NAME/VERSION   an MLflow model
      probe:timm:NAME, probe:hf:REPO         a linear probe on that backbone, which is fitted here
      zero-shot:REPO                         CLIP or SigLIP, with the classes' names as prompts

    Published weights bring their preprocessing. For any other model, give --size, --mean and --std,
    or --transform. `mlflow ui` in the workspace shows the runs.
    """
    with plain_failures():
        result = _audit(flags, settings, workspace)
    sys.exit(of_an_audit(result, only_accuracy=not fail_on))


def _audit(flags: dict[str, Any], settings: tuple[str, ...], workspace: Path) -> Any:
    """Return the result, which has one for each label if the list is multi-label."""
    from freq_shortcuts.project.parameters import Parameters

    typed = _parameters(flags, settings)
    labels = Parameters.parse(typed).several_labels()
    if labels:
        return _audit_each_label(labels, typed, workspace)
    return _run("shortcut_analysis", typed, workspace).load("audit_result")


def _audit_each_label(labels: tuple[str, ...], typed: dict[str, Any], workspace: Path) -> Any:
    """Return the results of a study for each label, with the parameters that were `typed`."""
    from freq_shortcuts.auditing.each_label import folder_name
    from freq_shortcuts.auditing.gate import status_of
    from freq_shortcuts.project.checks import check_baseline_is_kept
    from freq_shortcuts.project.parameters import Parameters
    from freq_shortcuts.report.summary import TITLES
    from freq_shortcuts.report.terminal import print_table
    from freq_shortcuts.results import LabelResults, check_label_folders
    from freq_shortcuts.utils.config import merged

    given = Parameters.parse(typed)
    check_baseline_is_kept(given)
    if given.out:
        check_label_folders(Path(given.out).expanduser(), labels)

    def run_one(label: str) -> Any:
        place = labels.index(label)
        click.echo(f"Label {place + 1} of {len(labels)}, present against absent: {label}", err=True)
        changes = {"label": label}
        for key, joint in (("out", "/"), ("study", "-")):
            if start := getattr(given, key):
                changes[key] = f"{start}{joint}{folder_name(place, label)}"
        return _run("shortcut_analysis", merged(typed, changes), workspace).load("audit_result")

    found = LabelResults.of(labels, run_one)
    print_table(found.verdicts[["class", "verdict", "cause"]])
    stopped = [
        label for label in labels if label in found.failures or not found.results[label].passes
    ]
    open_ones = f" The gate has open findings for {listing(stopped)}." if stopped else ""
    click.echo(f"{TITLES[status_of(found.gate)]}.{open_ones}")
    if given.out:
        click.echo(f"Every label's verdict: {found.save_verdicts(given.out)}")
    return found


@main.command()
@click.option(
    "--images", required=True, metavar="IMAGES", help="As for audit. Every split is read."
)
@click.option("--train-images", metavar="IMAGES", help="If they lie apart from the test images.")
@click.option("--out", metavar="FOLDER", help="For report.html, verdicts.csv and the rest.")
@click.option(
    "--fail-on",
    type=click.Choice(["confounded"]),
    help=f"Exit with {FOUND} if a class is confounded, else with {INCONCLUSIVE} if one is "
    "inconclusive.",
)
@_flags(
    [flag for flag in _IMAGES if flag[0] != "--split"] + [("--split", "NAME", "Only this split.")]
)
@_settings
@_workspace
def inspect(fail_on: str | None, settings: tuple[str, ...], workspace: Path, **flags: Any) -> None:
    """Tell, with no model, whether the classes differ in how their pictures were made.

    \b
      freq-shortcuts inspect --images photos --out report
      freq-shortcuts inspect --images scans.csv --group-column patient --out report

    A list's other columns, such as site or date, are set against the classes and their traces.
    """
    with plain_failures():
        catalog = _run("inspection", _parameters(flags, settings), workspace)
        verdicts = catalog.load("inspection").verdicts
    sys.exit(of_an_inspection(verdicts) if fail_on else 0)


@main.command()
@click.option("--images", required=True, metavar="IMAGES", help="Test images, as for audit.")
@click.option("--train-images", required=True, metavar="IMAGES", help="Of the same classes.")
@click.option("--model", required=True, metavar="MODEL", help="As for audit, but not an export.")
@click.option("--out", metavar="FOLDER", help="For the first audit, after/ and comparison/.")
@click.option(
    "--remedy",
    metavar="NAME",
    help="erase, scatter or dfm_x. By default, sources are balanced, or else images are edited.",
)
@click.option(
    "--mode", metavar="NAME", help="fine_tune (the default), or refit: only the last layer."
)
@click.option(
    "--only-these-classes",
    is_flag=True,
    help="The model is only used for the images' classes, so its other outputs may be spoiled.",
)
@click.option("--epochs", metavar="N", help="Of fine-tuning. Default: 5.")
@click.option("--learning-rate", metavar="RATE", help="Of SGD. Default: 0.01.")
@_flags(_MODEL + _IMAGES + _EFFORT)
@_settings
@_workspace
def mitigate(settings: tuple[str, ...], workspace: Path, **flags: Any) -> None:
    """Audit a model, fine-tune it with a remedy, audit it afresh, and compare the two.

    \b
      freq-shortcuts mitigate --train-images train --images test --out fixed \\
          --model torchvision:resnet18 --weights best.pt --size 224 --mean 0.45 --std 0.22

    The new weights are fixed/after/weights.safetensors. The exit status is 0 for fixed, 3 for not
    fixed, 4 for unproven and 6 for worse. If no class has a shortcut, nothing is trained, and the
    status is that of `audit --fail-on shortcut`. See `audit --help` for IMAGES and MODEL.
    """
    with plain_failures():
        from freq_shortcuts.auditing.proof import proof_of

        try:
            catalog = _run("mitigation", _parameters(flags, settings), workspace)
        except NothingToDo as reason:
            click.echo(str(reason))
            sys.exit(of_an_audit(reason.result))
        proof = proof_of(catalog.load("audit_result"), catalog.load("after.audit_result"))
        sys.exit(of_a_proof(proof, needless_is_success=False))


@main.command()
@click.option("--images", required=True, metavar="IMAGES", help="Files. Every split is mended.")
@click.option("--out", required=True, metavar="FOLDER", help="A new folder for the copy.")
@_flags(
    [flag for flag in _IMAGES if flag[0].endswith(("-column", "-root", "-folders", "-unreadable"))]
)
@_workspace
def mend(images: str, out: str, workspace: Path, **flags: Any) -> None:
    """Write a copy in which all classes have one format, JPEG quality and size, and inspect it.

    Every image is made as poor as the poorest class's. The originals stay as they are.
    """
    with plain_failures():
        from freq_shortcuts.images import mending
        from freq_shortcuts.images.options import ImageOptions
        from freq_shortcuts.images.sources import every_split

        splits = every_split(images, ImageOptions.parse(_parameters(flags, ())))
        folder = Path(out).expanduser().absolute()
        recipe, group_column = mending.mend(splits, folder)
        click.echo(f"The mended copy is in {folder}: {recipe}.")
        if group_column:
            click.echo(f"Its list has the groups in the column '{group_column}'.")
        listed = {"images": str(folder / mending.LIST), "group_column": group_column}
        _run("inspection", listed, workspace)


@main.command()
@click.argument("studies", nargs=-1, required=True)
@click.option("--out", metavar="FOLDER", help="For report.html and the tables.")
@_workspace
def compare(studies: tuple[str, ...], out: str | None, workspace: Path) -> None:
    """Set two or more audits side by side. Give their --out folders, or their --study names.

    The exit status is that of `mitigate`, from the first and the last. It is also 0 if the first
    had no shortcut, and the last passes the gate and is no worse.
    """
    with plain_failures():
        from freq_shortcuts.auditing.proof import proof_of

        catalog = _run("comparison", {"compare": list(studies), "out": out}, workspace)
        first, *_, last = catalog.load("compared_studies").values()
        sys.exit(of_a_proof(proof_of(first, last), needless_is_success=True))
