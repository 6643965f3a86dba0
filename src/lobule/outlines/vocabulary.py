"""The many names that people give to the four diagnoses."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal
from unicodedata import normalize

from lobule.errors import LobuleError
from lobule.labels import Label

# An outline to `exclude` is cut out of the others; one to `skip` is as if never drawn.
Meaning = Label | Literal["exclude", "skip"]

UNNAMED = "unnamed"

# "Tumour", "atypia", ADH and LCIS are left out on purpose: users must say what they count as.
_NAMES: dict[Meaning, str] = {
    "normal": "normal, normal tissue, normal breast, normal breast tissue",
    "benign": "benign, benign lesion, benign tumour, benign tumor, pathological benign, udh, "
    "usual ductal hyperplasia, fibroadenoma, adenosis, sclerosing adenosis",
    "dcis": "dcis, in situ, in situ carcinoma, carcinoma in situ, ductal carcinoma in situ, "
    "ductal carcinoma in situ (dcis), intraductal carcinoma",
    "invasive": "invasive, invasive carcinoma, carcinoma invasive, invasive cancer, "
    "invasive tumour, invasive tumor, invasive breast carcinoma, invasive ductal carcinoma, "
    "invasive ductal carcinoma (idc), infiltrating ductal carcinoma, invasive lobular carcinoma, "
    "invasive carcinoma nst, idc, ilc",
    "malignant": "malignant, carcinoma, cancer",
    "exclude": "exclude, excluded, exclusion, exclusions, hole, holes, ignore",
}
_TARGETS = "normal, benign, dcis, invasive, malignant, exclude or skip"


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-‐–*()]", "", normalize("NFKC", name)).casefold()  # noqa: RUF001


_KNOWN = {_plain(name): meaning for meaning, names in _NAMES.items() for name in names.split(",")}
_KNOWN |= {f"{label}exclusion": "exclude" for label in _NAMES}


class Vocabulary:
    """The usual names, and a user's own, which win. Case, spaces and hyphens do not count."""

    def __init__(self, labels: Mapping[str, str] | None = None) -> None:
        self._meanings = dict(_KNOWN)
        for name, target in (labels or {}).items():
            meaning = "skip" if _plain(target) == "skip" else _KNOWN.get(_plain(target))
            if meaning is None:
                raise LobuleError(f"{name!r} cannot mean {target!r}. Map it to {_TARGETS}.")
            # ASAP shows an outline that is in no group as being in "None".
            self._meanings[UNNAMED if _plain(name) in ("", "none") else _plain(name)] = meaning

    def meaning(self, name: str) -> Meaning | None:
        return self._meanings.get(_plain(name))

    def label(self, name: str) -> Label | None:
        """The diagnosis that a name stands for, if it stands for one."""
        meaning = self.meaning(name)
        return None if meaning == "exclude" or meaning == "skip" else meaning


def how_to_map(names: Iterable[str]) -> str:
    """Names the unknown labels, and says what to do about them."""
    unknown = [name[:60] for name in dict.fromkeys(names)]
    listed = ", ".join(map(repr, unknown[:12])) + (" and more" if len(unknown) > 12 else "")
    example = "".join(filter(str.isprintable, unknown[0]))
    return (
        f"unknown label{'s' * (len(unknown) > 1)} {listed}. Rename each, or map it with "
        f'--label "{example}=LABEL", where LABEL is {_TARGETS}'
    )


def parse_label_options(options: Iterable[str] | None) -> dict[str, str]:
    """The mapping that options such as `--label Tumor=invasive` give."""
    labels = {}
    for option in options or ():
        name, equals, target = option.rpartition("=")
        if not equals:
            raise LobuleError(f"--label {option} needs the form NAME=LABEL, as in Tumor=invasive.")
        labels[name] = target
    return labels
