"""A report cut into sentences of words, each with the part that it plays.

A part is one letter, so that a sentence's grammar can be matched as a regular expression:

    D  a diagnosis          C  a B category         M  a morphology code    d  a detail
    N  no, without          F  negative for         A  is not seen          B  are not seen
    P  is present           a  an adjective         s  the setting          ?  anything unknown
    &  and                  o  or                   w  with                 , : / ( ) themselves
"""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lobule.audits import terms
from lobule.audits.terms import REPORTED_CANCERS, Reported


@dataclass
class Word:
    """One word, or a phrase that acts as one."""

    part: str
    text: str
    meaning: Reported | None = None
    is_warning: bool = False  # it names no diagnosis, but does not let a milder one stand
    needs_cancer: bool = False  # it is only said of a cancer
    state: Literal["affirmed", "denied", "doubtful"] = "affirmed"

    @property
    def is_cancer(self) -> bool:
        return self.meaning is not None and self.meaning.category in REPORTED_CANCERS


class _Pattern(NamedTuple):
    words: str
    part: str
    meaning: Reported | None = None
    is_warning: bool = False
    needs_cancer: bool = False


_SEEN = r"(?:seen|identified|present|detected|found|observed|evident|demonstrated|noted)"
_EVIDENCE = r"(?: (?:definite |histologic(?:al)? )?(?:evidence|signs?|features) (?:of|for))?"
# The first that matches at a place wins.
_PATTERNS = (
    _Pattern(r"b ?(?:5 ?[a-d]|3[ab]|[1-5])", "C"),
    _Pattern(r"(?:m ?)?\d{4}/\d\d?|(?:m ?)?\d{5,18}", "M"),
    _Pattern(terms.CANCER_RESULTS, "s", needs_cancer=True),
    _Pattern(terms.CANCER_DETAILS, "d", needs_cancer=True),
    _Pattern(terms.SETTING_PHRASES, "s"),
    *(_Pattern(words, "D", meaning) for words, meaning in terms.DIAGNOSES),
    *(_Pattern(words, "D", meaning, is_warning=True) for words, meaning in terms.WARNINGS),
    _Pattern(terms.DETAILS, "d"),
    _Pattern(terms.CANCER_ADJECTIVES, "a", needs_cancer=True),
    _Pattern(rf"(?:are|were) (?:not {_SEEN}|absent)", "B"),
    _Pattern(rf"(?:is |was )?(?:not {_SEEN}|absent)|none(?: {_SEEN})?|no(?= ?(?:[.;,|)]|$))", "A"),
    _Pattern(r"neg(?:ative)? for|free (?:of|from)", "F"),
    _Pattern(r"neg(?:ative)?", "A"),
    _Pattern(rf"(?:no|without|neither){_EVIDENCE}|absence of", "N"),
    _Pattern(rf"(?:is |are |was |were )?{_SEEN}|positive(?: for)?|yes", "P"),
    _Pattern(r"with|arising in|within|involving|containing|including", "w"),
    _Pattern(r"and", "&"),
    _Pattern(r"or|nor", "o"),
    _Pattern(r"but", "."),
    _Pattern("|".join(terms.ADJECTIVES.split()), "a"),
    _Pattern("|".join(terms.SETTING.split()), "s"),
)
_WORD = re.compile("(?:" + "|".join(f"({each.words})" for each in _PATTERNS) + r")(?!\w)|\w+|\S")
_SIGNS = {".": ".", ";": ".", "|": ".", "+": "&", **{sign: sign for sign in ",:/()&"}}
# A line goes on in the next if it ends so, or if the next begins with a small letter.
_WRAP = re.compile(
    r"(?i:([:,]|\b(?:of|for|n?or|and|with|without|evidence|(?<!: )no|not|is|are|in|invasive"
    r"|infiltrating|ductal|lobular)))\s+|\n *(?=[a-z])"
)


def plain(report: str) -> str:
    """In lower case, with single spaces. A dash that is left joins nothing, and may be a minus."""
    text = re.sub(r"[‐–—]", "-", unicodedata.normalize("NFKC", report))  # noqa: RUF001
    text = re.sub(r"(?m)(?:^|(?<=[.:] )) *[-*•] +(?=\w)", "", text.strip().replace("\r\n", "\n"))
    text = _WRAP.sub(r"\1 ", text).casefold()
    text = re.sub(r"-ve\b", " negative", text).replace("+ve", " positive")
    text = text.replace("w/o", "without").replace("w/", "with ").replace("and/or", "or")
    text = re.sub(r"(?<=\w)[-_'’](?=\w)|\"", " ", text)
    text = re.sub(r"(?<=[\w)]) *(?:-+|=) *(?=\w)", ": ", text)
    text = re.sub(r"(?:(?<=b5)|(?<=b5 ))\(([a-d])\)", r"\1", text).replace("(in situ)", "in situ")
    return " ".join(re.sub(r"\.?[\r\n]+", "; ", text).split())


def sentences(text: str) -> list[list[Word]]:
    """The sentences of a `plain` text. Brackets become commas."""
    found: list[list[Word]] = [[]]
    for word in map(_word, _WORD.finditer(text)):
        sentence = found[-1]
        if word.part == ".":
            found.append([])
        elif word.part == ")" and _ends_with_synonym(sentence):
            del sentence[-2:]
        else:
            sentence.append(word)
    for word in (word for sentence in found for word in sentence if word.part in "()"):
        word.part = ","
    return [sentence for sentence in found if sentence]


def parts_of(words: list[Word]) -> str:
    return "".join(word.part for word in words)


def _word(found: re.Match[str]) -> Word:
    text = found[0]
    if found.lastindex is None:
        return Word(_SIGNS.get(text, "?"), text)
    _, part, meaning, is_warning, needs_cancer = _PATTERNS[found.lastindex - 1]
    if part == "C":
        meaning = terms.B_CATEGORIES[text[1:].replace(" ", "")]
    elif part == "M":
        digits = re.sub(r"\D", "", text)
        meaning = terms.CODES.get(digits[:5] if "/" in text else digits)  # a sixth is the grade
        part = part if meaning else "?"
    return Word(part, text, meaning, is_warning, needs_cancer)


def _ends_with_synonym(sentence: list[Word]) -> bool:
    """As `ductal carcinoma in situ (DCIS` does."""
    return parts_of(sentence[-3:]) == "D(D" and sentence[-3].meaning == sentence[-1].meaning
