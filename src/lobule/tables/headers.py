"""Which of a table's headers stands for which of Lobule's columns."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

from lobule.tables.table import Table, TableError, name_key

# What is left of a header without its units and fillers. Of two headers, the earlier here wins.
# fmt: off
_NAMES = {
    "slide": (
        "slidepath", "slidefilepath", "slidefile", "slidefilename", "filepath", "path", "filename",
        "file", "imagepath", "imagefile", "imagefilename", "wsipath", "wsifile", "wsifilename",
        "slide", "wsi", "image", "scan",
    ),
    "id": (),
    "label": (
        "label", "slidelabel", "truelabel", "classlabel", "diagnosislabel", "groundtruth", "class",
        "finaldiagnosis", "reporteddiagnosis", "diagnosis", "dx",
    ),
    "case": ("case", "accession", "caseaccession", "labno", "labnumber"),
    "patient": (
        "patient", "subject", "participant", "mrn", "patientmrn", "medicalrecord", "pid", "pat",
        "pt", "patid", "ptid", "donor", "person", "nhsno", "nhsnumber", "hospitalno",
        "hospitalnumber", "paciente", "paziente",
    ),
    "site": ("site", "hospital", "laboratory", "lab", "centre", "center", "institution"),
    "fold": ("fold", "cvfold", "kfold", "crossvalidationfold"),
    "mpp": (
        "mpp", "slidempp", "scanmpp", "mppx", "micronsperpixel", "micronperpixel", "micronspixel",
        "micrometersperpixel", "micrometresperpixel", "umperpixel", "umperpx", "umpx", "umpixel",
        "pixelsize", "pixelsizeum", "pixelspacing", "resolutionumpx", "scaleumpx", "mppumpx",
    ),
    "annotations": (
        "annotations", "annotation", "annotationpath", "annotationspath", "annotationfile",
        "annotationsfile", "outlines", "outline",
    ),
}
_FILLERS = frozenset({
    "id", "ids", "no", "nr", "num", "number", "n", "code", "identifier", "key", "ref", "reference",
    "name", "index", "barcode", "pseudonym", "uid", "uuid", "unique", "anon", "anonymised",
    "anonymized", "deidentified", "study", "the", "of", "in",
})
# Words that make a header a fact about the patient, and not their identity.
_FACTS = frozenset({
    "age", "sex", "gender", "dob", "birth", "birthdate", "date", "year", "years", "race",
    "ethnicity", "weight", "height", "bmi", "status", "outcome", "history", "group", "type", "note",
    "notes", "comment", "comments", "consent", "label", "diagnosis", "class", "stage", "grade",
    "count", "first", "last", "surname", "forename", "initials", "address", "postcode", "location",
    "survival", "treatment", "site", "fold", "split", "change",
})
# fmt: on
_BRACKETS = re.compile(r"[(\[].*?[)\]]")
_OTHER_UNITS = re.compile(r"\b(nm|mm|cm|dpi|nanom\w+|millim\w+)\b|(px|pixels?) (per )?(um|micr)")
# Passing over one of these would split a patient, or read a slide at a wrong scale.
_NEVER_PASSED_OVER = ("patient", "fold", "mpp")
_LONGEST_HEADER = 80


def match_columns(table: Table, wanted: Iterable[str]) -> dict[str, str]:
    """The table's header for each of the wanted columns that it has.

    `Patient Number` is taken for `patient`, and `mpp (um/px)` for `mpp`. Raises TableError for a
    header that may or may not be meant for one of them.
    """
    wanted = list(wanted)
    taken = {name: header for name in wanted if (header := table.find(name))}
    if "slide" in taken and not _holds_files(table, taken["slide"]):
        del taken["slide"]  # it may only name the slide, beside a column of paths
    for name in wanted:
        free = [header for header in table.columns if header not in taken.values()]
        if name not in taken and (header := _nearest(table, name, free)):
            taken[name] = header
    for name in _NEVER_PASSED_OVER:
        if name in wanted and name not in taken:
            _refuse_doubtful(table, name, [h for h in table.columns if h not in taken.values()])
    if "mpp" in taken and _OTHER_UNITS.search(" ".join(_words(taken["mpp"]))):
        raise TableError(
            f"{table.path}: column {taken['mpp']!r} is not in microns per pixel. "
            "Convert it and call it 'mpp', or give it another name."
        )
    return {name: taken[name] for name in wanted if name in taken}


def tell_columns(table: Table, taken: Mapping[str, str], features: Sequence[str] = ()) -> None:
    """Log which column was taken for what; the commands print it."""
    used = [name if name == header else f"{name} = {header!r}" for name, header in taken.items()]
    if features:
        used.append(f"{len(features)} features")
    known = set(map(name_key, [*taken.values(), *features]))
    others = [repr(header[:40]) for header in table.columns if name_key(header) not in known]
    message = f"Columns taken from {table.path.name}: {', '.join(used) or 'none'}."
    if others:
        more = f" and {len(others) - 8} more" if len(others) > 8 else ""
        message += f" Other columns: {', '.join(others[:8])}{more}."
    logging.getLogger("lobule").info("%s", message)


def count_expected(cells: Iterable[str], keys: set[str]) -> int:
    """How many of the expected columns a row would give, if it were the header."""
    short = [cell for cell in cells if 0 < len(cell) <= _LONGEST_HEADER]
    found = keys.intersection(map(name_key, short))
    names = keys.intersection(_NAMES) - found
    near = [name for name in names if any(_rank(cell, name) is not None for cell in short[:100])]
    return len(found) + len(near)


def _nearest(table: Table, name: str, headers: Sequence[str]) -> str | None:
    ranks = {header: rank for header in headers if (rank := _rank(header, name)) is not None}
    if name in ("slide", "annotations"):
        with_files = {h: rank for h, rank in ranks.items() if _holds_files(table, h)}
        if name == "annotations" or with_files:
            ranks = with_files
        elif exact := table.find(name):
            return exact
    best, *rivals = [h for h in ranks if ranks[h] == min(ranks.values())] or [""]
    if rivals:
        raise TableError(
            f"{table.path}: both {best!r} and {rivals[0]!r} could be the {name} column. "
            f"Call the right one {name!r}."
        )
    return best or None


def _holds_files(table: Table, header: str) -> bool:
    cells = (table.text(row, header) for row in range(len(table)))
    return any(re.search(r"\.[a-zA-Z]\w{1,10}$", cell) for cell in cells)


@lru_cache(maxsize=4096)
def _rank(header: str, name: str) -> tuple[bool, int, bool] | None:
    """Less is nearer; None if the header is not for this column."""
    names = _NAMES.get(name, ())
    for words in (_words(_BRACKETS.sub(" ", header)), _words(header)):
        whole = "".join(words)
        if name == "site" and whole in _NAMES["case"] + _NAMES["patient"]:
            return None  # a hospital number is a patient's, and a lab number a case's
        core = "".join(word for word in words if word not in _FILLERS)
        run_together = re.sub(r"(id|no|nr|number|name)$", "", core)
        for spelling in (whole, core, run_together):
            if spelling in names:
                # Two people may share a name, so a number is better.
                is_name = name == "patient" and whole.endswith("name")
                return is_name, names.index(spelling), not whole.endswith("id")
    return None


def _refuse_doubtful(table: Table, name: str, headers: Sequence[str]) -> None:
    signs = {"patient": {"patient", "patients", "subject", "mrn"}}.get(name, {name, f"{name}s"})
    for header in headers:
        words = [word for word in _words(header) if word not in _FILLERS]
        misspelt = name == "patient" and get_close_matches("".join(words), [name], cutoff=0.8)
        if (misspelt or signs.intersection(words)) and not (_FACTS - {name}).intersection(words):
            raise TableError(
                f"{table.path}: column {header[:40]!r} may be meant as the {name} column. If it "
                f"is, call it {name!r}; if not, rename it or add a blank column {name!r}."
            )


def _words(header: str) -> list[str]:
    text = unicodedata.normalize("NFKC", header[:_LONGEST_HEADER]).replace("μ", "u")
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).replace("'s", "")
    return re.findall(r"[^\W_]+", spaced.casefold())
