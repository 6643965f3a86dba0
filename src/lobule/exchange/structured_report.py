"""The diagnosis and its measurements as a DICOM Structured Report, by template TID 1500."""

import shapely
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from lobule.diagnosis.result import Lesion
from lobule.exchange import codes
from lobule.exchange.findings import ALGORITHM, MANUFACTURER, SlideFindings
from lobule.exchange.image import ring_on_the_glass
from lobule.labels import DIAGNOSES, Diagnosis
from lobule.outlines.outline import Area

MOST_POINTS = 5000  # a region's coordinates must fit into one element of 64 kB


def structured_report(findings: SlideFindings) -> Dataset:
    """A group of measurements for the whole slide, then one for each lesion."""
    groups = [_slide_group(findings)]
    groups += [_lesion_group(findings, lesion, shape) for lesion, shape in findings.outlines]
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=_observer(findings), subject_context=_specimen(findings.image)
        ),
        procedure_reported=codes.WHOLE_SLIDE_IMAGING,
        imaging_measurements=groups,
    )
    return sr.Comprehensive3DSR(
        evidence=[findings.image],
        content=content,
        is_complete=True,
        is_final=False,
        is_verified=False,
        coding_schemes=[codes.OWN_SCHEME],
        **findings.attributes("report"),
    )


def _slide_group(findings: SlideFindings) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    result = findings.result
    measurements = [_percent(codes.PROBABILITY_OF_CANCER, result.p_cancer)]
    for diagnosis in reversed(DIAGNOSES):
        probability = getattr(result, f"p_{diagnosis}")
        measurements.append(_percent(codes.probability_of(diagnosis), probability))
    measurements.append(_mm2(codes.READ_AREA, result.tissue_mm2))
    measurements.append(_mm2(codes.UNREAD_AREA, result.unread_mm2))
    for diagnosis in reversed(DIAGNOSES):
        measurements.append(_mm2(codes.area_of(diagnosis), result.areas_mm2[diagnosis]))

    # Slim reads a report only if each of its groups has a region.
    whole_image = shapely.box(0, 0, result.source.width, result.source.height)
    group = _group(findings, "Whole slide", whole_image, result.diagnosis, measurements)
    content = group[0].ContentSequence
    for other in result.differential[1:]:
        content.append(sr.CodeContentItem(codes.DIFFERENTIAL, codes.FINDINGS[other], "CONTAINS"))
    content.append(sr.TextContentItem(codes.COMMENT, findings.statement, "CONTAINS"))
    return group


def _lesion_group(
    findings: SlideFindings, lesion: Lesion, shape: Area
) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    # A region is one polygon. The annotations have each piece's own outline.
    if not isinstance(shape, shapely.Polygon) or len(shape.exterior.coords) > MOST_POINTS:
        shape = shape.convex_hull
    measurements = [
        _percent(codes.PROBABILITY, lesion.probability),
        sr.Measurement(codes.LONG_AXIS, round(lesion.size_mm, 2), codes.MM),
        _mm2(codes.AREA, lesion.area_mm2),
    ]
    return _group(findings, f"Lesion {lesion.number}", shape, lesion.diagnosis, measurements)


def _group(
    findings: SlideFindings,
    name: str,
    region: shapely.Polygon,
    diagnosis: Diagnosis,
    measurements: list[sr.Measurement],
) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    """Each group repeats the slide's status, since a viewer shows one at a time."""
    result, image = findings.result, findings.image
    ring = ring_on_the_glass(image, region)
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(findings.uid(name), name),
        referenced_region=sr.ImageRegion3D("POLYGON", ring, image.FrameOfReferenceUID),
        finding_category=codes.category_of(diagnosis),
        finding_type=codes.FINDINGS[diagnosis],
        algorithm_id=sr.AlgorithmIdentification(
            ALGORITHM, findings.diagnosed_by, [f"model={result.model_hash}"]
        ),
        measurements=measurements,
        qualitative_evaluations=[
            sr.QualitativeEvaluation(codes.STATUS, codes.STATUSES[result.status])
        ],
    )


def _percent(name: Code, probability: float) -> sr.Measurement:
    return sr.Measurement(name, round(100 * probability, 2), codes.PERCENT)


def _mm2(name: Code, area: float) -> sr.Measurement:
    return sr.Measurement(name, round(area, 4), codes.MM2)


def _observer(findings: SlideFindings) -> sr.ObserverContext:
    model_hash = findings.result.model_hash
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=generate_uid(entropy_srcs=[MANUFACTURER, model_hash]),
        name=ALGORITHM,
        serial_number=model_hash,
    )
    return sr.ObserverContext(sr.CodedConcept.from_code(codes.DEVICE), device)


def _specimen(image: Dataset) -> sr.SubjectContext | None:
    """The specimen as the slide names it, if it does."""
    specimens = image.get("SpecimenDescriptionSequence")
    if not specimens or not specimens[0].get("SpecimenUID"):
        return None
    specimen = sr.SubjectContextSpecimen(
        uid=specimens[0].SpecimenUID,
        identifier=specimens[0].get("SpecimenIdentifier") or None,
        container_identifier=image.get("ContainerIdentifier") or None,
    )
    return sr.SubjectContext(sr.CodedConcept.from_code(codes.SPECIMEN), specimen)
