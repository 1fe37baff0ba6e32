"""Model files of Keras and TensorFlow, which are named, with the way to convert them."""

from pathlib import Path

from freq_shortcuts.utils.errors import InputError

_HDF5 = b"\x89HDF\r\n\x1a\n"  # how such a file starts
# This ends every remedy. A std of 0.003922, which is 1/255, scales pixels up to 255.
_THEN = "and give that file. If the model takes pixels from 0 to 255, set mean 0 and std 0.003922."
_FROM_KERAS = "Load it in Keras 3, call it once, run model.export('model.onnx', format='onnx'),"
_TF2ONNX = "Convert it to ONNX, with python -m tf2onnx.convert {} --output model.onnx,"


def check_not_foreign(path: Path) -> None:
    """Refuse a file or folder that holds a model of Keras or TensorFlow."""
    if format_and_remedy := _format_and_remedy(path):
        kind, remedy = format_and_remedy
        raise InputError(f"{path} is {kind}, which can't be run here. {remedy} {_THEN}")


def _format_and_remedy(path: Path) -> tuple[str, str] | None:
    """Return what foreign model is at `path`, and how to convert it, or None if it is none."""
    if not path.exists():
        return None
    if path.name.lower().endswith(".weights.h5"):
        return "the weights of a Keras model", _FROM_KERAS
    if path.suffix.lower() == ".keras" or (path / "model.weights.h5").is_file():
        return "a Keras model", _FROM_KERAS
    if path.name == "saved_model.pb" or (path / "saved_model.pb").is_file():
        folder = path if path.is_dir() else path.parent
        kind = "a SavedModel of TensorFlow or Keras"
        return kind, _TF2ONNX.format(f"--saved-model {folder}")
    if path.suffix.lower() == ".tflite":
        return "a TensorFlow Lite model", _TF2ONNX.format(f"--tflite {path}")
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_HDF5)) == _HDF5:
                return "an HDF5 file, as Keras saves a model", _FROM_KERAS
    return None
