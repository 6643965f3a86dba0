import pytest
from builders.results import result_of
from hypothesis import given
from hypothesis import strategies as st

from lobule.audits.cases import FINDINGS, audit_case, audit_cases, case_probability
from lobule.audits.grouping import ReportedCase
from lobule.audits.outcomes import reviewed
from lobule.audits.own_wordings import Wordings
from lobule.audits.summaries import Summary, summarise
from lobule.audits.workload import cases_allowed, draw_line
from lobule.diagnosis.result import Source
from lobule.errors import LobuleError
from lobule.reviews import History, Review

NORMAL = Summary("", "ok", "", "normal", 0.02, 0.01)
BENIGN = Summary("", "ok", "", "benign", 0.1, 0.02)
DCIS = Summary("", "ok", "", "dcis", 0.9, 0.1)
INVASIVE = Summary("", "ok", "", "invasive", 0.95, 0.9)
UNSURE = Summary("", "review", "It cannot rule out benign.", "dcis", 0.55, 0.1)
UNSURE_INVASION = Summary("", "review", "It cannot rule out DCIS.", "invasive", 0.95, 0.5)
FAILED, REFUSED = Summary("", "failed", "It is empty."), Summary("", "refused", "No tissue.")
UNREAD = BENIGN._replace(status="review", partly_unread=True)
MISSING = None


def case_of(name, reports, slides):
    ids = [f"{name}-{number}" for number in range(len(slides))]
    found = {i: s._replace(id=i, fingerprint=i) for i, s in zip(ids, slides, strict=True) if s}
    reports = (reports,) if isinstance(reports, str) else reports
    return ReportedCase(name, tuple(ids), reports, named=True), found


def audited(reports, *slides):
    return audit_case(*case_of("c", reports, slides), Wordings())


def ranked(cases):
    built = [case_of(name, report, slides) for name, (report, *slides) in cases.items()]
    summaries = {name: slide for _, found in built for name, slide in found.items()}
    return audit_cases([case for case, _ in built], summaries, Wordings())


@pytest.mark.parametrize(
    ("report", "slides", "diagnosis", "finding"),
    [
        ("B2", [NORMAL, DCIS, BENIGN], "dcis", "possible_missed_cancer"),
        ("B1", [UNSURE], "dcis", "possible_missed_cancer"),
        ("B2", [FAILED, INVASIVE], "invasive", "possible_missed_cancer"),
        ("B3 - ADH", [DCIS], "dcis", "possible_missed_cancer"),
        ("B3 - ADH", [BENIGN], "benign", "agrees"),
        ("B4", [BENIGN], "benign", "cancer_not_seen"),
        ("B5a", [DCIS, INVASIVE], "invasive", "possible_missed_invasion"),
        ("B5", [INVASIVE], "invasive", "agrees"),
        ("B5b", [BENIGN, NORMAL], "benign", "cancer_not_seen"),
        ("B5b", [DCIS], "dcis", "cancer_not_seen"),
        ("B5b", [BENIGN, MISSING], "benign", "incomplete"),
        ("B5b", [INVASIVE, MISSING], "invasive", "agrees"),
        ("B1", [BENIGN], "benign", "agrees"),
        ("B2", [FAILED], None, "incomplete"),
        ("see comment", [INVASIVE], "invasive", "unknown_report"),
        ((), [BENIGN], "benign", "unknown_report"),
        (("B2", "B5a"), [BENIGN, DCIS], "dcis", "agrees"),
        (("B2", "see comment"), [BENIGN, BENIGN], "benign", "unknown_report"),
        # Twelve blocks: one unsure call is chance, but a sure one, a strong one or two are not.
        ("B2", [BENIGN] * 12, "benign", "agrees"),
        ("B2", [UNSURE] + [BENIGN] * 11, "dcis", "agrees"),
        ("B2", [UNSURE] + [BENIGN] * 2, "dcis", "possible_missed_cancer"),
        ("B2", [UNSURE] * 2 + [BENIGN] * 10, "dcis", "possible_missed_cancer"),
        ("B2", [UNSURE_INVASION] + [NORMAL] * 11, "invasive", "possible_missed_cancer"),
        ("B2", [DCIS] + [NORMAL] * 59, "dcis", "possible_missed_cancer"),
        ("B5a", [UNSURE] + [BENIGN] * 11, "dcis", "agrees"),
        ("B5a", [UNSURE_INVASION] + [DCIS] * 11, "invasive", "agrees"),
    ],
)
def test_findings(report, slides, diagnosis, finding):
    found = audited(report, *slides)
    assert (found.diagnosis, found.finding) == (diagnosis, finding)


@given(
    st.lists(st.sampled_from([NORMAL, BENIGN, DCIS, INVASIVE, UNSURE]), max_size=13),
    st.sampled_from([MISSING, FAILED, REFUSED, UNREAD]),
    st.sampled_from(["B1", "B2", "ADH"]),
)
def test_a_case_that_was_not_read_whole_never_agrees_with_a_benign_report(slides, gap, report):
    found = audited(report, *slides, gap)
    assert found.finding in ("incomplete", "possible_missed_cancer")
    assert f"c-{len(slides)}" in found.reason


@pytest.mark.parametrize(
    ("fields", "partly_unread"),
    [
        ({"unread_mm2": 0.01}, False),
        ({"unread_mm2": 0.3, "tissue_mm2": 100}, True),
        ({"unread_mm2": 0.01, "quality": {"damaged_mm2": 0.01}}, True),
        ({"details": {"unread_scenes": ["frame 2"]}}, True),
    ],
)
def test_a_speck_of_ink_does_not_make_a_slide_partly_unread(fields, partly_unread):
    if "details" in fields:
        fields = {"source": Source(path="s", width=1, height=1, mpp_x=1, mpp_y=1, **fields)}
    assert summarise(result_of("s", "benign", **fields)).partly_unread == partly_unread


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), st.integers(2, 5))
def test_more_slides_of_the_same_kind_make_cancer_no_likelier(probabilities, times):
    once = case_probability(probabilities)
    assert case_probability(probabilities * times) == pytest.approx(once, abs=1e-3)
    assert min(probabilities) - 1e-3 <= once <= max(probabilities) + 1e-9


CASES = {
    "agreed cancer": ("B5b", INVASIVE),
    "clear": ("B1", NORMAL),
    "unknown": ("?", BENIGN),
    "lost": ("B2", MISSING),
    "unseen": ("B5b", BENIGN),
    "invasion": ("B5a", INVASIVE),
    "weak": ("B2", UNSURE),
    "missed": ("B2", DCIS),
    "less clear": ("B2", BENIGN),
}


def test_the_most_urgent_come_first():
    cases = ranked(CASES)
    assert [case.name for case in cases] == [
        *("missed", "weak", "invasion", "unseen", "lost", "unknown"),
        *("less clear", "clear", "agreed cancer"),
    ]
    assert list(dict.fromkeys(case.finding for case in cases)) == list(FINDINGS)


def test_the_line_says_what_lies_below_it():
    cut = draw_line(ranked(CASES), "5%")
    assert (cut.pulled, cut.possible_missed_cancers, cut.other_flags) == (1, 1, 3)
    assert (cut.caught["count"], cut.caught["of"]) == (2, 3)
    assert cut.caught["low"] < 0.2
    assert cut.expected_cancers == pytest.approx(0.55 + 0.1 + 0.1 + 0.02)
    assert "possible missed cancers: 1" in cut.describe()[0]
    every_flag = draw_line(ranked(CASES), None)
    assert (every_flag.pulled, every_flag.possible_missed_cancers) == (5, 0)


def test_a_workload_is_a_share_or_a_count():
    given = ["5%", "2,5 %", 0.07, "0.05", 20, "900", "100%"]
    assert [cases_allowed(workload, 200) for workload in given] == [10, 5, 14, 10, 20, 200, 200]
    for bad in ("", "0", "-5%", "101%", "2.5", "many", "nan"):
        with pytest.raises(LobuleError, match="workload"):
            cases_allowed(bad, 200)


@pytest.mark.parametrize(
    ("report", "answers", "outcome"),
    [
        ("B2", [], "not_reviewed"),
        ("B2", ["dcis", "invasive"], "missed_cancer_confirmed"),
        ("B2", ["normal"], "report_upheld"),
        ("B2", ["b3"], "b3_disputed"),
        ("ADH", ["b3"], "report_upheld"),
        ("B2", ["benign", "dcis"], "readers_differ"),
        ("B5a", ["invasive"], "missed_invasion_confirmed"),
        ("B5b", ["dcis"], "report_overcalled"),
        ("B5", ["dcis"], "report_upheld"),
        ("B5b", ["more_work"], "needs_more_work"),
    ],
)
def test_what_came_of_a_flag(report, answers, outcome):
    reviews = [Review("c", "c-0", f"r{n}", said, of_case=True) for n, said in enumerate(answers)]
    assert reviewed(audited(report, DCIS, BENIGN), History(reviews)).outcome == outcome
