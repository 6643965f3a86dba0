"""The coded terms of the DICOM objects: DICOM's and SNOMED's, and our own where they have none."""

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.coding import Code

from lobule.labels import TITLES, Diagnosis

OWN = "99LOBULE"  # DICOM reserves designators that start with 99 for private schemes
OWN_SCHEME = CodingSchemeIdentificationItem(OWN, name="Terms of Lobule's results")

FINDINGS: dict[Diagnosis, Code] = {
    "normal": Code("111287", "DCM", "Normal breast tissue"),
    "benign": Code("30807003", "SCT", "Benign"),
    "dcis": Code("1162814007", "SCT", "Non-infiltrating intraductal carcinoma"),
    "invasive": Code("111389", "DCM", "Invasive breast carcinoma"),
}
TISSUE = Code("85756007", "SCT", "Tissue")
ABNORMAL = Code("49755003", "SCT", "Morphologically abnormal structure")

ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
DEVICE = Code("121007", "DCM", "Device")
SPECIMEN = Code("121027", "DCM", "Specimen")
WHOLE_SLIDE_IMAGING = Code("112703", "DCM", "Whole Slide Imaging")
COMMENT = Code("121106", "DCM", "Comment")
DIFFERENTIAL = Code("111023", "DCM", "Differential Diagnosis/Impression")

STATUS = Code("status", OWN, "Status of the slide's diagnosis")
STATUSES = {
    "ok": Code("ok", OWN, "ok (research result)"),
    "review": Code("review", OWN, "NEEDS REVIEW: only a best guess (research result)"),
}

PROBABILITY = Code("122157", "DCM", "Probability")
PROBABILITY_OF_CANCER = Code("111047", "DCM", "Probability of cancer")
AREA = Code("42798000", "SCT", "Area")
LONG_AXIS = Code("103339001", "SCT", "Long axis")
READ_AREA = Code("tissue_mm2", OWN, "Area of tissue read")
UNREAD_AREA = Code("unread_mm2", OWN, "Area of tissue not read")

PERCENT = Code("%", "UCUM", "Percent")
MM = Code("mm", "UCUM", "millimeter")
MM2 = Code("mm2", "UCUM", "square millimeter")


def category_of(diagnosis: Diagnosis) -> Code:
    return TISSUE if diagnosis == "normal" else ABNORMAL


def probability_of(diagnosis: Diagnosis) -> Code:
    return Code(f"p_{diagnosis}", OWN, f"Probability: {TITLES[diagnosis]}")


def area_of(diagnosis: Diagnosis) -> Code:
    return Code(f"{diagnosis}_mm2", OWN, f"Area: {TITLES[diagnosis]}")
