"""What a report means, if that is certain.

Every word must be known, and every sentence must have one of a few plain forms. So "cannot
exclude", "history of" and other languages need no list: a report that has them is not understood.
Only a B category that stands out overrules them. `report_words` explains the patterns' letters.
"""

import re
from functools import lru_cache

from lobule.audits import terms
from lobule.audits.report_words import Word, parts_of, plain, sentences
from lobule.audits.terms import REPORTED_CANCERS, Reported

LONGEST_REPORT = 5000  # characters
_LONGEST_SENTENCE = 200  # words

_ITEM = r"(?:a+[o,])?a*[Dd]a*"


def _list_of_items(conjunctions: str) -> str:
    return rf"{_ITEM}(?:(?:,{_ITEM})*,?[{conjunctions}]{_ITEM})*"


# "No DCIS or invasion is seen". After `no`, an `and` may start a new statement.
_DENIAL_AHEAD = re.compile(
    rf"(?:N:?{_list_of_items('o/')}P?|F:?{_list_of_items('o/&')}|Na+)s*(?=$|[,w]|&[NF])"
)
# "DCIS: not seen". Only a list that opens its sentence has a certain start.
_DENIAL_BEHIND = re.compile(
    rf"(?:^s*(?:{_list_of_items('o&')}:?B|{_ITEM}(?:o{_ITEM})*:?A)|(?<=[,:w]){_ITEM}:?A)s*(?=$|,)"
)
_UNANSWERED_HEADING = re.compile(r"D:s*$")
_SIDE_BY_SIDE = re.compile(r"(?=(D[as]*[:/]?[as]*D))")

# With these, even a B category may be that of another day, another test or a range.
_NOT_THIS_DIAGNOSIS = re.compile(
    r"\b(?:previous(?! biopsy site)|prior(?! biopsy site)|history|hx|earlier|former|initial|last"
    r"|original|amend|revis|upgrad|downgrad|clinical|imaging|radiolog)"
    r"|\bb ?[1-5][a-d]?(?: ?/ ?| or | to | )(?:b ?[1-5][a-d]?|[1-5b-d])\b(?! ?(?:cores?|o ?clock))"
)
# Unknown words that take back a B category, or show that it is the name of a block.
_AGAINST_A_CATEGORY = re.compile(
    r"\b(?:pending|await|wrong|error|ruled|unlikely|block|slide|cassette)"
    r"|sar[ck]om|lymphom|melanom|metasta"
)
# Doubt is what B3 and B4 mean, but it unsettles any other category.
_HEDGE = re.compile(r"\?|\b(?:possibl|probabl|likely|susp[ei]c|favou?r|exclud|versus|vs|maybe)")
_CANCER_IN_ANY_LANGUAGE = re.compile(r"[ck]ar[czs]inom|malign|[ck]an[ck]er|krebs")


@lru_cache(4096)
def understand(report: str) -> Reported | None:
    """The gravest diagnosis that a report affirms; None unless that is certain."""
    if len(report) > LONGEST_REPORT:
        return None
    text = plain(report)
    if _NOT_THIS_DIAGNOSIS.search(text):
        return None
    said = sentences(text)
    unclear = [each for each in said if not _read(each, is_last=each is said[-1])]
    words = [word for sentence in said for word in sentence]
    if unclear and not _category_overrules(text, words):
        return None
    for word in (word for sentence in unclear for word in sentence if word.part != "C"):
        word.state = "doubtful"
    if _may_mean_lcis(words):
        return None
    found = _by_category(words) if "C" in parts_of(words) else _by_words(words)
    if found and found.category not in (*REPORTED_CANCERS, "b4"):
        return None if any(w.needs_cancer and w.state != "denied" for w in words) else found
    return found


def _read(sentence: list[Word], is_last: bool) -> bool:
    """Mark what the sentence denies or leaves in doubt. False if its form is not a plain one."""
    parts = parts_of(sentence)
    # Under a heading such as "Negative for:", the next sentences may be denied too.
    if len(parts) > _LONGEST_SENTENCE or (re.search("[NF]:", parts) and not is_last):
        return False
    rest = list(parts)
    for denial in (*_DENIAL_AHEAD.finditer(parts), *_DENIAL_BEHIND.finditer(parts)):
        start, end = denial.span()
        rest[start:end] = "-" * (end - start)
        for word in sentence[start:end]:
            if word.part in "Da":
                word.state = "denied"
        if denial.re is _DENIAL_AHEAD:  # its list may go on, as in "no DCIS, ADH"
            _doubt(sentence[end:])
        elif re.search("D.*,.*D", parts[:start]):  # or have begun earlier
            _doubt(sentence[:start])
    return _affirms_plainly(sentence, "".join(rest))


def _doubt(words: list[Word]) -> None:
    for word in words:
        is_mild = word.meaning in (terms.NORMAL, terms.BENIGN)
        if word.part == "D" and word.state == "affirmed" and not is_mild:
            word.state = "doubtful"


def _affirms_plainly(sentence: list[Word], parts: str) -> bool:
    """`parts` has dashes in place of the sentence's denials."""
    if re.search("[?NFABo]", parts) or _UNANSWERED_HEADING.search(parts):
        return False
    if len({word.meaning for word in sentence if word.part == "C"}) > 1:
        return False
    for index, word in enumerate(sentence):
        is_adjective = re.fullmatch("in situ|(non )?invasive", word.text)
        if is_adjective and "s" in parts[max(index - 1, 0) : index + 2]:  # "needle in situ"
            return False
    pairs = (found.span(1) for found in _SIDE_BY_SIDE.finditer(parts))
    return all(_name_one_thing(sentence[start:end]) for start, end in pairs)


def _name_one_thing(words: list[Word]) -> bool:
    """Whether two diagnoses with no `and` between them agree. "ADH/DCIS" is a doubt."""
    first, second = words[0], words[-1]
    if first.meaning and second.meaning and first.meaning.category == second.meaning.category:
        return True
    if "/" in parts_of(words):
        return False
    is_within = any(word.text == "in" for word in words)
    return is_within or first.text in ("benign", "malignant") or second.text == "malignant"


def _may_mean_lcis(words: list[Word]) -> bool:
    """Whether a carcinoma in situ of no stated kind decides a report that speaks of lobules."""
    affirmed = [word for word in words if word.state == "affirmed"]
    if not any(re.search("lobular|lcis", word.text) for word in affirmed):
        return False
    in_situ = [word.text for word in affirmed if word.meaning == terms.DCIS and word.part == "D"]
    if not in_situ or any(word.meaning == terms.INVASIVE for word in affirmed):
        return False
    return not any(re.search("duct|dcis", text) for text in in_situ)


def _category_overrules(text: str, words: list[Word]) -> bool:
    """Whether one B category opens or closes the report, with nothing against it."""
    categories = {word.meaning for word in words if word.part == "C"}
    if len(categories) != 1 or _AGAINST_A_CATEGORY.search(text):
        return False
    if not categories & {terms.B3, terms.B4} and _HEDGE.search(text):
        return False
    unknown = " ".join(word.text for word in words if word.part == "?")
    if categories & {terms.NORMAL, terms.BENIGN} and _CANCER_IN_ANY_LANGUAGE.search(unknown):
        return False
    opens = re.match(r"C(?:[:,D]|s*$)" if words[0].is_cancer else "C", parts_of(words))
    closes = re.search(r"(?:[.;,(]|category:?) ?b ?[1-5] ?[a-d]?\)?\.?$", text)
    return bool(opens or closes)


def _gravest(words: list[Word]) -> Reported | None:
    """Beside DCIS, `malignant` only says what DCIS is, but `carcinoma` may be another cancer."""
    affirmed = [word for word in words if word.state == "affirmed" and not word.is_warning]
    if any(word.meaning == terms.DCIS for word in affirmed):
        affirmed = [word for word in affirmed if not word.text.startswith("malignan")]
    meanings = [word.meaning for word in affirmed if word.meaning]
    if not meanings:
        return None
    category = max(meanings, key=lambda meaning: meaning.gravity).category
    lesions = dict.fromkeys(m.lesion for m in meanings if m.category == category and m.lesion)
    return Reported(category, " and ".join(lesions))


def _by_words(words: list[Word]) -> Reported | None:
    found = _gravest(words) or (terms.BENIGN if _denies_all_cancer(words) else None)
    if found is None:
        return None
    for word in words:
        is_vague = word.is_warning or word.text.startswith("malignan")
        if word.state == "denied" or (is_vague and found.category in REPORTED_CANCERS):
            continue
        if word.meaning and word.meaning.gravity > found.gravity:
            return None
    return found


def _denies_all_cancer(words: list[Word]) -> bool:
    """`No DCIS`, `no invasion` and `no residual carcinoma` are said of cancers too."""
    denied = [word for word in words if word.state == "denied"]
    if any(word.part == "a" for word in denied):
        return False
    return any(re.fullmatch(terms.ANY_CANCER, word.text) for word in denied)


def _by_category(words: list[Word]) -> Reported | None:
    """The category decides, unless the words contradict it."""
    named = [word for word in words if word.meaning and word.part != "C"]
    coded, worded = _gravest([word for word in words if word.part == "C"]), _gravest(named)
    assert coded
    doubted = [word for word in named if word.state == "doubtful" and not word.is_warning]
    if coded in (terms.NORMAL, terms.BENIGN) and any(word.is_cancer for word in doubted):
        return None
    if coded == terms.DCIS and any(word.meaning == terms.INVASIVE for word in doubted):
        return None
    if worded is None and coded == terms.B3 and parts_of(words).startswith(("C:D,", "CD,")):
        lesion = named[0].meaning  # as in "B3: ADH, cannot exclude DCIS"
        return lesion if lesion and lesion.category == "b3" else coded
    if worded is None:
        denied = any(w.state == "denied" and w.meaning in (coded, terms.MALIGNANT) for w in named)
        return None if denied and coded.category in REPORTED_CANCERS else coded
    return _reconciled(coded, worded)


def _reconciled(coded: Reported, worded: Reported) -> Reported | None:
    if (coded.category in REPORTED_CANCERS) != (worded.category in REPORTED_CANCERS):
        return None
    if coded.category in REPORTED_CANCERS:
        if coded == terms.MALIGNANT:
            return worded
        return coded if worded in (coded, terms.MALIGNANT) else None
    if coded in (terms.B3, terms.B4) and worded in (terms.NORMAL, terms.BENIGN):
        return None  # it may be the name of a block
    return worded if worded.gravity >= coded.gravity else coded
