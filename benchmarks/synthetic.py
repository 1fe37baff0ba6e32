"""The default recipe on all four synthetic datasets, whose C0 and C3 have known answers."""

import pandas as pd
import yaml

import freq_shortcuts as fs
from benchmarks.real_images import ROOT, WORK
from benchmarks.tables import keep, show
from freq_shortcuts.images.synthetic import SynthesisSettings, special_pattern, synthetic_images
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.memory import keep_freed_memory


def measure(band: int) -> pd.DataFrame:
    stored = yaml.safe_load((ROOT / "conf/base/parameters_training.yml").read_bytes())
    recipe = TrainingSettings.parse(stored["training"] | {"dynamics": {}})
    sizes = SynthesisSettings()
    images = synthetic_images(band, sizes.train_per_class, "train")
    model = train(images, recipe, checkpoint=WORK / f"syn_b{band}.safetensors")
    result = fs.audit(
        model, synthetic_images(band, sizes.test_per_class, "test"), cache=WORK / "jobs"
    )
    dfms = result.masks["dfm"][0.05]
    special = (grid_of(dfms).from_map(dfms) & special_pattern()).sum(1)
    table = result.verdicts.assign(dataset=f"syn_b{band}", special_in_dfm=special.tolist())
    return table[
        ["dataset", "class", "verdict", "cause", "paper_rule", "special_in_dfm", "sentence"]
    ]


if __name__ == "__main__":
    keep_freed_memory()
    verdicts = pd.concat(map(measure, (1, 2, 3, 4)))
    keep(verdicts, "synthetic")
    show("Verdicts on the synthetic datasets", verdicts)
