"""The heatmap as a DICOM Segmentation: a segment of probabilities for each diagnosis."""

import math

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

from lobule.exchange import codes
from lobule.exchange.findings import SlideFindings, colour_of
from lobule.exchange.image import on_the_glass
from lobule.geometry import Box
from lobule.heatmap.picture import cut
from lobule.labels import DIAGNOSES, TITLES, Diagnosis

# Slim places a segmentation only if its pixel is a whole number of the slide's, which a patch
# seldom is. With this many along a patch's side, no edge moves by more than an eighth of a patch.
PIXELS_A_PATCH = 4
TILE_PX = 256


def heatmap_segmentation(findings: SlideFindings) -> Dataset:
    source, heatmap, image = findings.result.source, findings.heatmap, findings.image
    patch_px = heatmap.patch_um / max(source.mpp_x, source.mpp_y)
    step = max(2, int(patch_px / PIXELS_A_PATCH))
    rows, columns = math.ceil(source.height / step), math.ceil(source.width / step)
    covered = Box(0, 0, columns * step * source.mpp_x, rows * step * source.mpp_y)
    probabilities = heatmap.probabilities.astype(np.float32).clip(0, 1)
    pixels = cut(probabilities, heatmap.patch_um, covered, (rows, columns))

    # DICOM places an image by the centre of its first pixel.
    [first_centre] = on_the_glass(image, [(step / 2, step / 2)])
    position = highdicom.PlanePositionSequence("SLIDE", first_centre.tolist(), (1, 1))
    segmentation = highdicom.seg.Segmentation(
        source_images=[image],
        pixel_array=pixels[None],
        segmentation_type="FRACTIONAL",
        fractional_type="PROBABILITY",
        segment_descriptions=[_segment(findings, diagnosis) for diagnosis in DIAGNOSES],
        dimension_organization_type="TILED_SPARSE",
        tile_pixel_array=True,
        tile_size=(TILE_PX, TILE_PX),
        pixel_measures=_measures(image, step),
        plane_positions=[position],
        content_label="LOBULE_HEATMAP",
        content_description=findings.describe("heatmap"),
        **findings.attributes("heatmap"),
    )
    segmentation.ImageComments = findings.statement
    segmentation.PatientOrientation = ""  # required, though it means nothing on a slide
    # highdicom draws this at random, and a second export must give the same file.
    for item in [*segmentation.DimensionOrganizationSequence, *segmentation.DimensionIndexSequence]:
        item.DimensionOrganizationUID = findings.uid("dimensions")
    return segmentation


def _segment(findings: SlideFindings, diagnosis: Diagnosis) -> highdicom.seg.SegmentDescription:
    return highdicom.seg.SegmentDescription(
        segment_number=DIAGNOSES.index(diagnosis) + 1,
        segment_label=findings.label(TITLES[diagnosis]),
        segmented_property_category=codes.category_of(diagnosis),
        segmented_property_type=codes.FINDINGS[diagnosis],
        algorithm_type="AUTOMATIC",
        algorithm_identification=findings.algorithm,
        display_color=colour_of(diagnosis),
    )


def _measures(image: Dataset, step: int) -> highdicom.PixelMeasuresSequence:
    measures = image.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    spacing = [float(format_number_as_ds(step * mm)) for mm in measures.PixelSpacing]
    return highdicom.PixelMeasuresSequence(spacing, measures.get("SliceThickness"))
