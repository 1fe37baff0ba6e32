"""The command `freq-shortcuts`. Its flags are parameters of the pipelines, by shorter names.

`--help` must not wait for torch or Kedro, so whatever needs them is imported where it is used.
"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from freq_shortcuts.project.flag_parsing import parameters_from_flags as _parameters
from freq_shortcuts.project.flags import (
    AUDIT_FLAGS,
    INSPECTION_FLAGS,
    MENDING_FLAGS,
    settings_option,
    with_flags,
    workspace_option,
)
from freq_shortcuts.project.launching import (
    DATA_FOLDER,
    let_idle_threads_sleep,
    packaged_conf,
    quiet_kedro,
)
from freq_shortcuts.utils.errors import NothingToDo, listing
from freq_shortcuts.utils.version import VERSION

if TYPE_CHECKING:
    from freq_shortcuts.auditing.result import AuditResult
    from freq_shortcuts.project.parameters import Parameters
    from freq_shortcuts.results import LabelResults

_HELP_WIDTH = 100  # characters


def _run(pipeline: str, typed: dict[str, Any], workspace: Path) -> Any:
    """Run a pipeline in a hidden Kedro project inside `workspace`, and return its catalog.

    `typed` are the parameters that the user has set.
    """
    quiet_kedro(packaged_conf())
    from kedro.framework.project import configure_project, settings
    from kedro.framework.session import KedroSession

    from freq_shortcuts.cli import request
    from freq_shortcuts.utils.folders import check_folder

    check_folder(workspace.expanduser(), "the workspace")
    configure_project("freq_shortcuts")
    # kedro-viz's hooks would write into whichever Kedro project lies above the working folder.
    settings.set("DISABLE_HOOKS_FOR_PLUGINS", (*settings.DISABLE_HOOKS_FOR_PLUGINS, "kedro-viz"))
    session_options: dict[str, Any] = {
        "project_path": _make_hidden_project(workspace),
        "env": "base",
        "conf_source": str(packaged_conf()),
    }
    with request([pipeline], typed, **session_options) as (pipeline_names, runtime_params):
        session = KedroSession.create(runtime_params=runtime_params, **session_options)
        session.run(pipeline_names=pipeline_names)
    return session.load_context().catalog


def _make_hidden_project(workspace: Path) -> Path:
    """Return our hidden folder in the `workspace`, after making sure that git ignores it."""
    root = workspace.expanduser().resolve() / DATA_FOLDER
    root.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), (root / ".gitignore").open("x") as file:
        file.write("*\n")
    return root


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": _HELP_WIDTH}
)
@click.version_option(VERSION)
def main() -> None:
    """Find the frequency shortcuts that an image classifier has learned."""
    let_idle_threads_sleep()


@main.command()
@click.option("--images", required=True, metavar="IMAGES", help="The test images; see above.")
@click.option("--model", required=True, metavar="MODEL", help="The classifier; see above.")
@click.option(
    "--train-images",
    metavar="IMAGES",
    help="The model's training images. Test images that repeat them are left out. A probe is "
    "fitted on them, or else on half of the test images.",
)
@click.option("--out", metavar="FOLDER", help="The folder for report.html and the tables.")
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
    "--accept",
    multiple=True,
    metavar="CLASS",
    help="Let this class pass, since its colour and texture are part of what it shows.",
)
@click.option(
    "--min-accuracy",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help=f"Exit with {INACCURATE} if the accuracy is below this, such as 0.8. That is the lowest "
    "of the accuracies that the report shows.",
)
@with_flags(AUDIT_FLAGS)
@settings_option
@workspace_option
def audit(fail_on: str | None, settings: tuple[str, ...], workspace: Path, **flags: Any) -> None:
    """Test each class of a model for a frequency shortcut, and write a report.

    With --shifted-images, also estimate the model's accuracy on images from where it is deployed.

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
        result = _audit(_parameters(flags, settings), workspace)
    sys.exit(of_an_audit(result, only_accuracy=not fail_on))


def _audit(typed: dict[str, Any], workspace: Path) -> "AuditResult | LabelResults":
    """Return the audit with the `typed` parameters, or one for each label of multi-label images."""
    from freq_shortcuts.project.parameters import Parameters

    parameters = Parameters.parse(typed)
    labels = parameters.several_labels()
    if labels:
        return _audit_each_label(labels, parameters, typed, workspace)
    return _run_audit(typed, workspace)


def _run_audit(typed: dict[str, Any], workspace: Path) -> "AuditResult":
    """Run the audit's pipeline once with the `typed` parameters, and return its result."""
    return _run("shortcut_analysis", typed, workspace).load("audit_result")


def _audit_each_label(
    labels: tuple[str, ...], parameters: "Parameters", typed: dict[str, Any], workspace: Path
) -> "LabelResults":
    """Run a study for each label, print all their verdicts, and return the results.

    `typed` are the parameters that the user has set, and `parameters` are the same once parsed.
    """
    from freq_shortcuts.auditing.each_label import folder_name
    from freq_shortcuts.project.checks import check_baseline_is_kept
    from freq_shortcuts.results import LabelResults, check_label_folders
    from freq_shortcuts.utils.config import merged

    check_baseline_is_kept(parameters)
    if parameters.out:
        check_label_folders(Path(parameters.out).expanduser(), labels)

    def audit_label(label: str) -> "AuditResult":
        """Return the audit of one label, which gets a folder and a study's name of its own."""
        index = labels.index(label)
        click.echo(f"Label {index + 1} of {len(labels)}, present against absent: {label}", err=True)
        changes = {"label": label}
        if parameters.out:
            changes["out"] = f"{parameters.out}/{folder_name(index, label)}"
        if parameters.study:
            changes["study"] = f"{parameters.study}-{folder_name(index, label)}"
        return _run_audit(merged(typed, changes), workspace)

    audits = LabelResults.of(labels, audit_label)
    _print_label_verdicts(labels, audits)
    if parameters.out:
        click.echo(f"Every label's verdict: {audits.save_verdicts(parameters.out)}")
    return audits


def _print_label_verdicts(labels: tuple[str, ...], audits: "LabelResults") -> None:
    """Print each label's verdict, and then a headline with the labels that don't pass the gate."""
    from freq_shortcuts.auditing.gate import status_of
    from freq_shortcuts.report.summary import TITLES
    from freq_shortcuts.report.terminal import print_table

    print_table(audits.verdicts[["class", "verdict", "cause"]])
    not_passing = [
        label for label in labels if label in audits.failures or not audits.results[label].passes
    ]
    headline = f"{TITLES[status_of(audits.gate)]}."
    if not_passing:
        headline += f" The gate has open findings for {listing(not_passing)}."
    click.echo(headline)


@main.command()
@click.option(
    "--images", required=True, metavar="IMAGES", help="As for audit. Every split is read."
)
@click.option("--train-images", metavar="IMAGES", help="Training images, if they are elsewhere.")
@click.option("--out", metavar="FOLDER", help="The folder for report.html and the tables.")
@click.option(
    "--fail-on",
    type=click.Choice(["confounded"]),
    help=f"Exit with {FOUND} if a class is confounded, else with {INCONCLUSIVE} if one is "
    "inconclusive.",
)
@with_flags(INSPECTION_FLAGS)
@settings_option
@workspace_option
def inspect(fail_on: str | None, settings: tuple[str, ...], workspace: Path, **flags: Any) -> None:
    """Tell, with no model, whether the classes differ in how their images were made.

    \b
      freq-shortcuts inspect --images photos --out report
      freq-shortcuts inspect --images scans.csv --group-column patient --out report

    A list's other columns, such as site or date, are tested for association with the classes.
    """
    with plain_failures():
        catalog = _run("inspection", _parameters(flags, settings), workspace)
        verdicts = catalog.load("inspection").verdicts
    sys.exit(of_an_inspection(verdicts) if fail_on else 0)


@main.command()
@click.option("--images", required=True, metavar="IMAGES", help="Test images, as for audit.")
@click.option(
    "--train-images", required=True, metavar="IMAGES", help="Training images of the same classes."
)
@click.option("--model", required=True, metavar="MODEL", help="As for audit, but not an export.")
@click.option("--out", metavar="FOLDER", help="The folder for the reports and the new model.")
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
@click.option("--epochs", metavar="N", help="The epochs of fine-tuning. Default: 5.")
@click.option("--learning-rate", metavar="RATE", help="The learning rate of SGD. Default: 0.01.")
@with_flags(AUDIT_FLAGS)
@settings_option
@workspace_option
def mitigate(settings: tuple[str, ...], workspace: Path, **flags: Any) -> None:
    """Audit a model, fine-tune it with a remedy, audit it afresh, and compare the two.

    \b
      freq-shortcuts mitigate --train-images train --images test --out fixed \\
          --model torchvision:resnet18 --weights best.pt --size 224 --mean 0.45 --std 0.22

    The new weights are fixed/after/weights.safetensors. The exit status is 0 for fixed, 3 for not
    fixed, 4 for unproven and 6 for worse. If no class has a shortcut and the model doesn't fail on
    any deployment images, nothing is trained, and the status is that of `audit --fail-on shortcut`.
    See `audit --help` for IMAGES and MODEL.
    """
    with plain_failures():
        from freq_shortcuts.auditing.proof import proof_of

        try:
            catalog = _run("mitigation", _parameters(flags, settings), workspace)
        except NothingToDo as reason:
            click.echo(str(reason))
            sys.exit(of_an_audit(reason.result))
        before = catalog.load("audit_result")
        after = catalog.load("after.audit_result")
        sys.exit(of_a_proof(proof_of(before, after), needless_is_success=False))


@main.command()
@click.option(
    "--images", required=True, metavar="IMAGES", help="Image files. Every split is copied."
)
@click.option("--out", required=True, metavar="FOLDER", help="A new folder for the copy.")
@with_flags(MENDING_FLAGS)
@workspace_option
def mend(images: str, out: str, workspace: Path, **flags: Any) -> None:
    """Write a copy of the images in which all classes are saved alike.

    The copy has one format, JPEG quality and size, and is inspected. Every image is made as poor
    as the poorest class's. The originals stay as they are.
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
        mended_images = {"images": str(folder / mending.LIST), "group_column": group_column}
        _run("inspection", mended_images, workspace)


@main.command()
@click.option("--out", required=True, metavar="FOLDER", help="A new folder for the images.")
def example(out: str) -> None:
    """Generate the tutorial's images.

    They are shapes from two cameras, for training, testing and deployment.
    """
    with plain_failures():
        from freq_shortcuts.images.two_cameras import write_example

        counts = write_example(Path(out).expanduser())
        sizes = ", ".join(f"{part}/ ({count})" for part, count in counts.items())
        click.echo(f"The images are in {out}: {sizes}.")


@main.command()
@click.argument("studies", nargs=-1, required=True)
@click.option("--out", metavar="FOLDER", help="The folder for report.html and the tables.")
@workspace_option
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
