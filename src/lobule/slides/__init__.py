"""Slides and plain images, read by place and scale in microns."""

from lobule.slides.discovery import find_slides, one_path_per_slide, slide_files, slide_stamp
from lobule.slides.opening import open_slide
from lobule.slides.pyramid import GLASS
from lobule.slides.scale import COARSEST_MPP
from lobule.slides.slide import Slide

__all__ = [
    "COARSEST_MPP",
    "GLASS",
    "Slide",
    "find_slides",
    "one_path_per_slide",
    "open_slide",
    "slide_files",
    "slide_stamp",
]
