"""The edits that every class is tried with. A new edit is a file beside this, and a line here."""

from freq_shortcuts.edits.blocks import Blocks
from freq_shortcuts.edits.donors import DonorDetail, DonorSurround
from freq_shortcuts.edits.edit import Edit
from freq_shortcuts.edits.marks import Marks
from freq_shortcuts.edits.peaks import Peaks
from freq_shortcuts.edits.sharpness import Sharpness
from freq_shortcuts.edits.texture import Texture
from freq_shortcuts.edits.tone import Shading, ToneCurve
from freq_shortcuts.utils.schemas import PATTERN

_DETAIL = (Marks, Peaks, Sharpness, Texture, Blocks)
TRIALS: dict[str, tuple[type[Edit], ...]] = {
    "look": (ToneCurve, Shading, *_DETAIL),
    "detail": _DETAIL,
    "donor_detail": (DonorDetail,),
    "donor_surround": (DonorSurround,),
    PATTERN: (Peaks, Marks),
}
