"""What stage one found on a slide: all that the diagnosis and its status rest on."""

from dataclasses import dataclass

from lobule.geometry import UM2_PER_MM2, Floats
from lobule.heatmap import Heatmap
from lobule.patches import Reading
from lobule.slides import Slide
from lobule.tissue import Tissue


@dataclass(frozen=True)
class Findings:
    heatmap: Heatmap
    sample: Floats  # embeddings of patches from all over the tissue
    unread_mm2: dict[str, float]  # by cause: ink, blur, folds, damaged
    out_of_focus: bool
    mpp: float
    unread_scenes: tuple[str, ...]
    input_doubts: tuple[str, ...] = ()  # sentences about the file, its scale and its stain


def gather_findings(slide: Slide, tissue: Tissue, reading: Reading) -> Findings:
    patch_mm2 = reading.heatmap.patch_um**2 / UM2_PER_MM2
    unread = {
        cause: float(mask.sum()) * tissue.mpp**2 / UM2_PER_MM2
        for cause, mask in tissue.artefacts.items()
    }
    for cause, lost in reading.left_out.items():
        unread[cause] += float(lost.sum()) * patch_mm2
    return Findings(
        reading.heatmap,
        reading.sample,
        unread,
        reading.read_blurred,
        max(slide.mpp_x, slide.mpp_y),
        tuple(slide.unread_scenes),
        slide.doubts + tissue.doubts,
    )
