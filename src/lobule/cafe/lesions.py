"""Which of two labels is the graver, and so the one whose probability a model gives."""

import re
from collections.abc import Iterable

_LESIONS = {
    r"^(no|non|not)\b|^non(?=invasive|malignant|dcis)|normal(?<!abnormal)|negative|control": 0,
    r"udh|usual|benign": 1,
    r"adh|atypi": 3,
    r"[dl]cis|in ?situ": 4,
    r"invasive|malignant|carcinoma|cancer|\bi[dl]c\b": 5,
}
_GRADES = {r"\b(low|lg)": 0, r"\b(high|hg)": 2}
_UNKNOWN_LESION, _MIDDLE_GRADE = 2, 1


def by_severity(labels: Iterable[str]) -> list[str]:
    """Lesions in order of severity, then grades; what is left, such as 1 and 3, alphabetically."""
    return sorted(labels, key=_severity)


def _severity(label: str) -> tuple[int, int, str]:
    words = re.sub(r"[\W_]+", " ", label.casefold())
    lesion = (rank for pattern, rank in _LESIONS.items() if re.search(pattern, words))
    grade = (rank for pattern, rank in _GRADES.items() if re.search(pattern, words))
    return next(lesion, _UNKNOWN_LESION), next(grade, _MIDDLE_GRADE), words
