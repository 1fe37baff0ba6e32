"""The figures and tables that compare a grid's cells."""

from freq_shortcuts.experiments.comparison import Results, summary
from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit, file_stems
from freq_shortcuts.report.natural_grid_exhibits import natural_exhibits
from freq_shortcuts.report.synthetic_grid_exhibits import synthetic_exhibits


@drawing.styled()
def grid_exhibits(results: Results) -> list[Exhibit]:
    caption = (
        "The classes with each verdict, and those that the paper's rule flags. Each cell has a "
        "report of its own, in a folder beside this one. Figure numbers are those of the paper's "
        "supplement."
    )
    found = [Exhibit("cells", "The cells", caption, summary(results))]
    if synthetic := [result for result in results if result.synthetic]:
        found += synthetic_exhibits(synthetic)
    natural = dict.fromkeys(result.cell.dataset for result in results if not result.synthetic)
    for dataset, stem in file_stems(["synthetic", *natural]).items():
        if dataset in natural:
            found += natural_exhibits([r for r in results if r.cell.dataset == dataset], stem)
    return found
