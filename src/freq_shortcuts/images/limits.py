"""Limits far above real use, which turn a run that could never end into a quick error."""

from freq_shortcuts.utils.errors import InputError

MOST_PIXELS = 150_000_000  # in one file
LONGEST_SHAPE = 250  # a picture's longer side over its shorter, which a resize multiplies
LARGEST_SIDE = 4096  # of a model's input
MOST_IMAGES = 20_000_000
MOST_ARRAY_BYTES = 16 << 30  # in an .npz file, which is read whole
MOST_RESULT_VALUES = 2**29  # classes times pixels: 10,000 classes at 224 px


def check_count(count: int, source: object) -> None:
    """Raise an `InputError` if `count` images are too many."""
    if count > MOST_IMAGES:
        raise InputError(f"'{source}' has over {MOST_IMAGES:,} images. Give a sample of them.")


def check_picture(width: int, height: int) -> None:
    """Raise a `ValueError`, as for an unreadable file, if a picture is too large or too narrow."""
    if width * height > MOST_PIXELS:
        raise ValueError(f"it has over {MOST_PIXELS:,} pixels")
    if max(width, height) > LONGEST_SHAPE * min(width, height):
        raise ValueError(
            f"at {width} x {height} px, it is over {LONGEST_SHAPE} times as long as wide"
        )


def check_result_size(classes: int, height: int, width: int) -> None:
    """Raise an `InputError` if the images, or a map of their size for each class, are too large."""
    if max(height, width) > LARGEST_SIDE:
        raise InputError(
            f"The images are {height} x {width} px. The limit is {LARGEST_SIDE} a side."
        )
    max_classes = MOST_RESULT_VALUES // (height * width)
    if classes > max_classes:
        raise InputError(
            f"At {height} x {width} px, an audit takes at most {max_classes:,} classes, and there "
            f"are {classes:,}. Pick some with `classes`."
        )
