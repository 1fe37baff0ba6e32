"""Time and memory of the two examples and the Imagenette audit, from nothing. Run it alone."""

import os
import shutil
import subprocess
import sys
import time

import pandas as pd

import freq_shortcuts as fs
from benchmarks.real_images import ROOT, WORK, data_folder
from benchmarks.tables import keep, show
from benchmarks.usage import peak_gb


def measure(study: str, *arguments: str) -> dict[str, object]:
    project = WORK / "end_to_end" / study
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(ROOT / "conf", project / "conf")
    shutil.copy(ROOT / "pyproject.toml", project)
    (project / "src").mkdir()
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "kedro", "run", *arguments], cwd=project)
    _, status, usage = os.wait4(process.pid, 0)
    minutes = (time.perf_counter() - start) / 60
    if status:
        raise SystemExit(f"The study {study} failed.")
    result = fs.load(project / "data" / "08_reporting" / study)
    counts = result.verdicts["verdict"].value_counts()
    return {
        "study": study,
        "minutes": minutes,
        "peak GB": peak_gb(usage),
        "scores": result.scores.method,
        "accuracy": result.about["accuracy"],
        "verdicts": ", ".join(f"{count} {verdict}" for verdict, count in counts.items()),
        "paper's rule": f"{result.verdicts['paper_rule'].sum()} flagged",
    }


if __name__ == "__main__":
    params = f"images={data_folder('imagenette').resolve()},model=timm:resnet18.a1_in1k"
    audit = ("--pipeline", "shortcut_analysis", "--params", f"{params},study=imagenette")
    mitigation = ("--pipeline", "mitigation", "--params", "study=mitigation")
    table = pd.DataFrame(
        [measure("demo"), measure("mitigation", *mitigation), measure("imagenette", *audit)]
    )
    keep(table, "end_to_end")
    show("From start to report", table)
