"""The flags that several commands share. `flag_parsing` turns their values into parameters."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click


class Flag(NamedTuple):
    """A flag of a command. `metavar` shows in the help what it takes, and is None for a switch."""

    name: str
    metavar: str | None
    help: str


_MODEL_FLAGS = [
    Flag("--weights", "FILE", "Your weights for MODEL: safetensors, a state dict or a checkpoint."),
    Flag("--weights-key", "KEY", "Which set to take from a checkpoint with several, such as ema."),
    Flag("--allow-pickle", None, "Load a file that needs unpickling. It can run any code."),
    Flag(
        "--prompt", "TEXT", "For zero-shot, with {} for the class. Default: This is a photo of {}."
    ),
    Flag("--outputs", "N", "The model's number of outputs. By default, that of the weights."),
    Flag(
        "--output-kind", "NAME", "logits, probabilities or sigmoids. By default the outputs tell."
    ),
    Flag("--size", "N|H,W", "The model's input size in pixels."),
    Flag(
        "--resize", "N", "Resize the shorter side to this, then crop the centre. Default: the size."
    ),
    Flag("--squash", None, "Resize without keeping the aspect ratio, as Resize((H, W)) does."),
    Flag("--interpolation", "NAME", "bilinear (the default), bicubic, nearest or lanczos."),
    Flag("--mean", "R,G,B", "Subtracted from pixels in [0, 1]. One value serves all channels."),
    Flag(
        "--std", "R,G,B", "What they are then divided by. For no normalisation: --mean 0 --std 1."
    ),
    Flag(
        "--white", "N", "The value of white in 16-bit files, such as 4095. By default it is found."
    ),
    Flag(
        "--channels", "N", "1, 3, or the files' number of bands. By default, what the model takes."
    ),
    Flag(
        "--transform",
        "MODULE:NAME",
        "Your function from a PIL image to the input, in place of those.",
    ),
    Flag(
        "--class-map",
        "FILE|order",
        "Each class's output: a CSV file with the columns class and output, a JSON file, "
        "'{cat: 281, dog: 207}', or order. Default: by name or WordNet id, else in sorted order.",
    ),
    Flag(
        "--label-threshold",
        "P",
        "The probability above which a label is present, or '{Mass: 0.2}'. Default: the best one.",
    ),
    Flag(
        "--predict-among", "mapped|all", "Predict among your classes (the default), or all outputs."
    ),
]
_IMAGE_FLAGS = [
    Flag("--classes", "A,B", "Only these classes."),
    Flag("--split", "NAME", "Where the images have splits. Default: test, else val. Or all."),
    Flag(
        "--group-column",
        "NAME",
        "A column such as patient. Images of one group are never split, and count as one.",
    ),
    Flag(
        "--path-column",
        "NAME",
        "A list's column of files, if it isn't called path. Or a pattern: {site}/{id}.png.",
    ),
    Flag("--label-column", "NAME", "A list's column of classes, if it isn't called label."),
    Flag("--label", "NAME", "Audit only this label of a multi-label list."),
    Flag("--image-root", "FOLDER", "Where a list's paths start, or a torchvision dataset lies."),
    Flag("--class-folders", None, "The folders are the classes, even if they look like patients."),
    Flag("--download", None, "Let torchvision download its dataset."),
    Flag("--skip-unreadable", None, "Leave out unreadable files, and list them in the report."),
    Flag("--no-pictures", None, "Leave out the images, their files' names and columns' values."),
    Flag("--seed", "N", "The seed of every random choice. Default: 0."),
    Flag(
        "--study",
        "NAME",
        "The name of the run in MLflow. By default it is derived from the inputs.",
    ),
]
_DEPLOYMENT_FLAGS = [
    Flag(
        "--shifted-images",
        "IMAGES",
        "Images from where the model will run. They need no labels, but some or all may have them.",
    ),
    Flag(
        "--reference-model",
        "MODEL",
        "Gives the features by which unlabelled deployment images are judged. Default: "
        "timm:vit_small_patch14_dinov2.lvd142m, which is downloaded once.",
    ),
    Flag("--reference-size", "N", "The reference model's input size in pixels. Default: 112."),
    Flag(
        "--shift-column",
        "NAME",
        "A column of the deployment images, such as site or week. Each value gets an estimate.",
    ),
    Flag(
        "--source-column",
        "NAME",
        "The column with each image's camera or site. For DICOM: institution or device.",
    ),
]
_EFFORT_FLAGS = [
    Flag(
        "--method",
        "NAME",
        "How the paper's frequency scores are found: auto, exact, screened, gradient or bisected.",
    ),
    Flag(
        "--budget", "N", "Model evaluations a class for those scores. Default: by the model's cost."
    ),
    Flag(
        "--images-per-class",
        "N",
        "The most test images of a class to use. Verdicts need 20, and 50 is good.",
    ),
    Flag(
        "--search",
        "NAME",
        "Also find the frequencies that a class relies on by another method: learned or hfss.",
    ),
    Flag(
        "--check-frequencies",
        "N",
        "Score N frequencies of each class exactly, to check the paper's approximate scores.",
    ),
    Flag(
        "--no-paper", None, "Skip the paper's measures. The verdicts are the same, and come sooner."
    ),
    Flag("--device", "NAME", "auto, cpu, cuda, cuda:1 or mps."),
    Flag("--batch-size", "N", "By default it follows from the image size."),
    Flag("--cluster", "N|ADDRESS", "A number of local Dask workers, or a scheduler's address."),
]
# The flags that say how to read the files, and don't choose among them.
_FOR_READING_FILES = (
    "--group-column",
    "--path-column",
    "--label-column",
    "--image-root",
    "--class-folders",
    "--skip-unreadable",
)

AUDIT_FLAGS = [*_DEPLOYMENT_FLAGS, *_MODEL_FLAGS, *_IMAGE_FLAGS, *_EFFORT_FLAGS]
INSPECTION_FLAGS = [
    *(flag for flag in _IMAGE_FLAGS if flag.name != "--split"),
    Flag("--split", "NAME", "Only this split."),  # by default, an inspection reads them all
]
MENDING_FLAGS = [flag for flag in _IMAGE_FLAGS if flag.name in _FOR_READING_FILES]


def with_flags(flags: list[Flag]) -> Callable[[Any], Any]:
    """Return a decorator that adds the `flags` to a command. One that isn't given is None."""

    def decorate(command: Any) -> Any:
        for flag in reversed(flags):  # the help lists first the option that was added last
            kind: dict[str, Any] = {"metavar": flag.metavar} if flag.metavar else {"is_flag": True}
            command = click.option(flag.name, help=flag.help, default=None, **kind)(command)
        return command

    return decorate


workspace_option = click.option(
    "--workspace",
    default=".",
    metavar="FOLDER",
    type=Path,
    help="For mlflow.db, and the data that a killed run resumes from. Default: the working folder.",
)
settings_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Any other parameter, such as audit.thresholds.far=6.",
)
