"""What a report means, if that is certain.

Every word must be known, so "cannot exclude", "history of" and other languages need no list: a
report that has them is not understood. Only a B category that stands out overrules such words.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, pairwise
from typing import Literal, cast

from lobule.audits import terms
from lobule.audits.terms import REPORTED_CANCERS, Reported

LONGEST_REPORT = 5000  # characters

_Kind = Literal[
    "item", "unknown", "absent", "no", "but", "with", "and", "or", "stop", "colon", "comma", "slash"
]
_GRAMMAR: dict[_Kind, str] = {
    "absent": r"not (?:seen|identified|present|detected|found|observed|evident|demonstrated)"
    r"|absent|none|neg(?:ative)?(?! for)|no(?= ?(?:[.;,|]|$))",
    "no": r"no|without|neg(?:ative)? for|free (?:of|from)|absence of|neither",
    "but": r"but",
    "with": r"with|arising in|within|involving|containing",
    "and": r"and",
    "or": r"or|nor",
}
_SIGNS: dict[str, _Kind] = {".": "stop", ";": "stop", "|": "stop", ":": "colon", ",": "comma"}
_SIGNS |= {"+": "and", "&": "and", "/": "slash", "?": "unknown"}
_MEANINGS = [meaning for _, meaning in (*terms.DIAGNOSES, *terms.WARNINGS)]
_WORDS = {
    "category": r"b ?(?:5 ?[a-d]|3[ab]|[1-5])",
    "code": r"(?:m ?)?\d{4}/\d\d?|(?:m ?)?\d{5,18}",
    "details": terms.DETAILS,
    **{f"term{n}": words for n, (words, _) in enumerate((*terms.DIAGNOSES, *terms.WARNINGS))},
    "malignant": r"malignan(?:t|cy)",
    "qualifier": terms.QUALIFIERS,
    **_GRAMMAR,
    "word": r"\w+",
}
_TOKEN = re.compile(
    "(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _WORDS.items()) + r")(?!\w)"
    r"|(?P<sign>[.;|:,+&/?])"
)
# A line that ends so goes on in the next; any other line break ends a sentence.
_UNFINISHED_LINE = re.compile(r"([:,]|\b(?:of|for|n?or|and|with|without|evidence|(?<!: )no))\s+")
# With these, even a B category may be that of another day.
_ANOTHER_TIME = re.compile(
    r"\b(?:previous(?! biopsy site)|prior(?! biopsy site)|history|hx|earlier|former|initial"
    r"|original|amend|revis|upgrad|downgrad)"
)


@dataclass
class _Token:
    """An `item` is whatever can be affirmed or denied: a diagnosis, or a detail of one."""

    kind: _Kind
    meaning: Reported | None = None
    source: str = ""  # the name of the pattern in _WORDS
    words: str = ""
    state: Literal["affirmed", "denied", "doubtful"] = "affirmed"

    @property
    def is_cancer(self) -> bool:
        return self.meaning is not None and self.meaning.category in REPORTED_CANCERS


@lru_cache(4096)
def understand(report: str) -> Reported | None:
    """The gravest diagnosis that a report affirms; None unless that is certain."""
    if len(report) > LONGEST_REPORT:
        return None
    text = _plain(report)
    if _ANOTHER_TIME.search(text):
        return None
    tokens = list(_tokens(text))
    for sentence in _split(tokens, "stop"):
        _mark_denials(sentence)
        _mark_alternatives(sentence)
    categories = [token for token in tokens if token.source == "category"]
    if any(token.kind == "unknown" for token in tokens):
        if len({token.meaning for token in categories}) != 1 or not _stands_out(tokens):
            return None
        _doubt_unknown_sentences(tokens)
    named = [token for token in tokens if token.meaning and token.source != "category"]
    return _by_category(categories, named) if categories else _by_words(named)


def _plain(report: str) -> str:
    text = unicodedata.normalize("NFKC", report).casefold()
    text = _UNFINISHED_LINE.sub(r"\1 ", text)
    text = re.sub(r"(?<=\w)-ve\b|(?<=\s)-ve\b", " negative", text).replace("+ve", " positive")
    text = re.sub(r"\s[-‐–—]+\s|=", " : ", text)  # noqa: RUF001
    text = text.replace("w/o", "without").replace("w/", "with ").replace("and/or", "or")
    text = re.sub(r"[\r\n]+", ";", text)
    return re.sub(r"[\s\-‐–—_()\[\]'’\"*]+", " ", text).strip()  # noqa: RUF001


def _tokens(text: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        source, words = found.lastgroup or "", found[0]
        meaning = _meaning(source, words)
        if meaning or source == "details":
            is_warning = source.startswith("term") and int(source[4:]) >= len(terms.DIAGNOSES)
            yield _Token("item", meaning, "warning" if is_warning else source, words)
        elif source == "sign":
            yield _Token(_SIGNS[words], words=words)
        elif source in _GRAMMAR:
            yield _Token(cast(_Kind, source), words=words)
        elif source != "qualifier" and words not in terms.PLAIN_WORDS:
            yield _Token("unknown")


def _meaning(source: str, words: str) -> Reported | None:
    if source == "category":
        return terms.B_CATEGORIES.get(words[1:].replace(" ", ""))
    if source == "code":
        digits = re.sub(r"\D", "", words)
        return terms.CODES.get(digits[:5] if "/" in words else digits)  # a sixth is the grade
    if source == "malignant":
        return terms.MALIGNANT
    return _MEANINGS[int(source[4:])] if source.startswith("term") else None


def _split(tokens: list[_Token], *at: _Kind) -> list[list[_Token]]:
    parts: list[list[_Token]] = [[]]
    for token in tokens:
        if token.kind in at:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def _mark_denials(sentence: list[_Token]) -> None:
    """A `no` denies the list after it, and a `not seen` the list before it."""
    for index, token in enumerate(sentence):
        if token.kind == "no":
            after = list(dropwhile(_is_colon, sentence[index + 1 :]))
            if after and after[0].kind != "item":  # as in "no solid or cribriform DCIS"
                after.insert(0, _Token("item"))
            _deny_list(after, forwards=True)
        elif token.kind == "absent":
            before = list(dropwhile(_is_colon, reversed(sentence[:index])))
            following = [other for other in sentence[index + 1 : index + 2] if other.kind == "item"]
            if following and token.words.startswith("neg") and not following[0].meaning:
                continue  # as in "negative margins"
            if before and before[0].kind == "item" and not following:
                _deny_list(before, forwards=False)
            else:  # it is not clear what is denied
                _doubt([other for other in before if other.kind == "item"][:1] + following)


def _is_colon(token: _Token) -> bool:
    return token.kind == "colon"


def _deny_list(tokens: list[_Token], forwards: bool) -> None:
    """Deny the first item and those listed with it. Where the list may have ended, doubt them."""
    items = _list_in(tokens)
    if not items:
        return
    last_or = max((n for n, (joins, _) in enumerate(items) if "or" in joins), default=0)
    items[0][1].state = "denied"
    for index, ((_, previous), (joins, token)) in enumerate(pairwise(items), 1):
        two_cancers = token.is_cancer and previous.is_cancer
        if not joins:  # one thing in two terms, or the start of another statement
            vague = terms.MALIGNANT in (token.meaning, previous.meaning)
            listed = token.meaning == previous.meaning or (two_cancers and vague)
        elif joins == {"and"}:
            listed = two_cancers or index <= last_or
        else:
            listed = "slash" in joins or ("with" not in joins and index <= last_or)
        if listed and previous.state == "denied":
            token.state = "denied"
        elif not forwards and (not previous.meaning or (joins <= {"comma"} and not last_or)):
            return  # "IDC, DCIS not seen" and "IDC with necrosis absent" affirm IDC
        elif token.is_cancer:
            _doubt([token])


def _list_in(tokens: list[_Token]) -> list[tuple[set[_Kind], _Token]]:
    """The items that the tokens begin with, each with whatever joins it to the one before."""
    items: list[tuple[set[_Kind], _Token]] = []
    joins: set[_Kind] = set()
    for token in tokens:
        if token.kind in ("comma", "and", "or", "slash", "with"):
            joins.add(token.kind)
        elif token.kind != "item" or (items and token.source in ("category", "code")):
            break
        else:
            items.append((joins, token))
            joins = set()
    return items


def _doubt(tokens: list[_Token]) -> None:
    for token in tokens:
        if token.state == "affirmed":
            token.state = "doubtful"


def _mark_alternatives(sentence: list[_Token]) -> None:
    """Of "ADH or DCIS" and "B2/B3", neither is certain. Codes are listed with slashes."""
    for first, join, second in zip(sentence, sentence[1:], sentence[2:], strict=False):
        if join.kind in ("or", "slash") and first.meaning and second.meaning:
            listed_codes = join.kind == "slash" and "code" in (first.source, second.source)
            if first.meaning.category != second.meaning.category and not listed_codes:
                _doubt([first, second])


def _stands_out(tokens: list[_Token]) -> bool:
    """Whether a B category opens the report or is a clause of its own, with no query on it."""
    if any(token.words == "?" for token in tokens[:2]):
        return False
    clauses = _split(tokens, "stop", "colon", "comma")
    opens = tokens[0].source == "category"
    # Words that are not known might take back a cancer, as in "B5b was ruled out".
    if opens and not tokens[0].is_cancer:
        return True
    if opens and tokens[1].kind == "item":
        return True
    return any(len(clause) == 1 and clause[0].source == "category" for clause in clauses)


def _doubt_unknown_sentences(tokens: list[_Token]) -> None:
    for clause in _split(tokens, "stop", "comma"):
        if any(token.kind == "unknown" for token in clause):
            _doubt([token for token in clause if token.source != "category"])


def _gravest(tokens: list[_Token]) -> Reported | None:
    """Beside DCIS, `malignant` only says what DCIS is, but `carcinoma` may be another cancer."""
    affirmed = [token for token in tokens if token.state == "affirmed"]
    if any(token.meaning == terms.DCIS for token in affirmed):
        affirmed = [token for token in affirmed if token.source != "malignant"]
    meanings = [token.meaning for token in affirmed if token.meaning and token.source != "warning"]
    if not meanings:
        return None
    category = max(meanings, key=lambda meaning: meaning.gravity).category
    lesions = dict.fromkeys(m.lesion for m in meanings if m.category == category and m.lesion)
    return Reported(category, " and ".join(lesions))


def _by_words(named: list[_Token]) -> Reported | None:
    found = _gravest(named)
    if found is None and any(_denies_cancer(token) for token in named):
        found = terms.BENIGN
    if found is None:
        return None
    for token in named:
        assert token.meaning
        explained = token.source in ("warning", "malignant") and found.category in REPORTED_CANCERS
        if token.state != "denied" and not explained and token.meaning.gravity > found.gravity:
            return None
    return found


def _denies_cancer(token: _Token) -> bool:
    """`No DCIS` and `no invasion` are said of cancers too, so they do not mean benign."""
    of_a_cancer = token.meaning == terms.DCIS or token.words.endswith("invasion")
    return token.state == "denied" and token.is_cancer and not of_a_cancer


def _by_category(categories: list[_Token], named: list[_Token]) -> Reported | None:
    """The category decides, unless the words contradict it."""
    coded, worded = _gravest(categories), _gravest(named)
    if coded is None or any(token.state != "affirmed" for token in categories):
        return None
    if worded is None:
        denied = any(t.state == "denied" and t.meaning in (coded, terms.MALIGNANT) for t in named)
        return None if denied and coded.category in REPORTED_CANCERS else coded
    if coded.category not in REPORTED_CANCERS:
        if worded.category in REPORTED_CANCERS:
            return None
        return worded if worded.gravity >= coded.gravity else coded
    if worded.category not in REPORTED_CANCERS:
        return None
    if coded == terms.MALIGNANT:
        return worded
    return coded if worded in (coded, terms.MALIGNANT) else None
