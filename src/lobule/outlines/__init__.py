"""Outlines drawn on a slide: reading them, writing them, and the labels that they give patches."""

from lobule.outlines.areas import PATCH_LABELS, areas_by_label, check_on_tissue, label_patches
from lobule.outlines.outline import Outline, OutlineError
from lobule.outlines.reading import read_outlines
from lobule.outlines.vocabulary import Vocabulary, parse_label_options
from lobule.outlines.writing import write_asap, write_geojson

__all__ = [
    "PATCH_LABELS",
    "Outline",
    "OutlineError",
    "Vocabulary",
    "areas_by_label",
    "check_on_tissue",
    "label_patches",
    "parse_label_options",
    "read_outlines",
    "write_asap",
    "write_geojson",
]
