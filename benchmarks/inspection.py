"""Time and memory of `freq-shortcuts inspect`, and with ten times the images. Run it alone."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from PIL import Image

import freq_shortcuts as fs
from benchmarks.real_images import WORK, data_folder
from benchmarks.tables import keep, show
from benchmarks.usage import peak_gb

FOLDER = WORK / "inspection"


def tenfold(source: Path) -> Path:
    """Five crops of each photo, and their mirror images."""
    if (root := FOLDER / "tenfold").exists():
        return root
    for path in source.glob("*/*"):
        (folder := FOLDER / "unfinished" / path.parent.name).mkdir(parents=True, exist_ok=True)
        photo = Image.open(path).convert("RGB")
        for number, (left, top) in enumerate(((0, 0), (0, 2), (1, 1), (2, 0), (2, 2))):
            tenths = zip((left, top, left + 8, top + 8), photo.size * 2, strict=True)
            crop = photo.resize(photo.size, box=tuple(n * side / 10 for n, side in tenths))
            for side, picture in enumerate((crop, crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT))):
                picture.save(folder / f"{path.stem}-{number}-{side}.jpg", quality=90)
    return (FOLDER / "unfinished").rename(root)


def measure(images: Path) -> dict[str, object]:
    shutil.rmtree(work := FOLDER / "run", ignore_errors=True)
    command = [sys.executable, "-c", "from freq_shortcuts.command import main; main()", "inspect"]
    command += ["--images", str(images), "--workspace", str(work), "--out", str(work / "out")]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"The inspection of {images} failed.")
    counts = pd.read_csv(work / "out" / "verdicts.csv")["verdict"].value_counts()
    return {
        "images": len(fs.open_images(images).labels),
        "seconds": seconds,
        "peak GB": peak_gb(usage),
        "verdicts": ", ".join(f"{count} {verdict}" for verdict, count in counts.items()),
    }


if __name__ == "__main__":
    photos = data_folder("imagenette_train")
    keep(table := pd.DataFrame(map(measure, (photos, tenfold(photos)))), "inspection")
    show("From start to report", table)
