"""The lesions' outlines as DICOM Microscopy Bulk Simple Annotations: a group for each diagnosis."""

import highdicom
import numpy as np
from pydicom import Dataset

from lobule.exchange import codes
from lobule.exchange.findings import SlideFindings, colour_of
from lobule.exchange.image import ring_on_the_glass
from lobule.labels import TITLES, Diagnosis
from lobule.outlines.outline import polygons_of


def lesion_annotations(findings: SlideFindings) -> Dataset:
    """There must be a lesion: the format cannot be empty."""
    diagnoses = dict.fromkeys(lesion.diagnosis for lesion in findings.result.lesions)
    groups = [_group(findings, diagnosis, number) for number, diagnosis in enumerate(diagnoses, 1)]
    return highdicom.ann.MicroscopyBulkSimpleAnnotations(
        source_images=[findings.image],
        annotation_coordinate_type="3D",  # in 2D there is no frame of reference to match by
        annotation_groups=groups,
        content_label="LOBULE_LESIONS",
        content_description=findings.describe("lesions"),
        **findings.attributes("lesions"),
    )


def _group(
    findings: SlideFindings, diagnosis: Diagnosis, number: int
) -> highdicom.ann.AnnotationGroup:
    """A polygon for each piece of each lesion. The format has no holes."""
    rings, percentages, areas = [], [], []
    for lesion, shape in findings.outlines:
        if lesion.diagnosis == diagnosis:
            for piece in polygons_of(shape):
                rings.append(ring_on_the_glass(findings.image, piece)[:-1])  # closed implicitly
                percentages.append(100 * lesion.probability)
                areas.append(lesion.area_mm2 * piece.area / shape.area)
    return highdicom.ann.AnnotationGroup(
        number=number,
        uid=findings.uid("group", diagnosis),
        label=findings.label(TITLES[diagnosis]),
        description=findings.statement,
        annotated_property_category=codes.category_of(diagnosis),
        annotated_property_type=codes.FINDINGS[diagnosis],
        graphic_type="POLYGON",
        graphic_data=rings,
        algorithm_type="AUTOMATIC",
        algorithm_identification=findings.algorithm,
        measurements=[
            highdicom.ann.Measurements(codes.PROBABILITY, np.array(percentages), codes.PERCENT),
            highdicom.ann.Measurements(codes.AREA, np.array(areas), codes.MM2),
        ],
        display_color=colour_of(diagnosis),
    )
