from dataclasses import replace

import numpy as np
import pytest
from builders.heatmaps import heatmap_of
from hypothesis import given
from hypothesis import strategies as st

from lobule.model.calibration import Calibration
from lobule.model.slide_stage import slide_features
from lobule.patches.head import softmax
from lobule.training.assembly import Piece, assemble, pieces_of
from lobule.training.slide_fit import Row, fit_slide_stage
from lobule.training.targets import balanced
from lobule.training.trust import Trials, fit_calibration


def field(target, seed):
    calls = np.zeros((7, 9), int)
    calls[1:6, 2:7] = target
    return heatmap_of(calls, confidence=0.7, noise=1.0, seed=seed)


@pytest.fixture(scope="module")
def rows():
    pieces = [Piece(field(seed % 4, seed), seed % 4) for seed in range(60)]
    pieces += assemble(pieces, 60, np.random.default_rng(0))
    return [Row(slide_features(piece.heatmap), piece.target, 1.0) for piece in pieces]


def called(stage, calls):
    heatmap = heatmap_of(calls, confidence=0.7, noise=0.8, seed=99)
    return stage.probabilities(slide_features(heatmap)).argmax()


def test_a_square_millimetre_decides_a_slide_and_scattered_patches_do_not(rows):
    stage, calls = fit_slide_stage(rows), np.zeros((100, 100), int)
    calls[::10, ::10] = 3
    assert called(stage, calls) == 0
    for target, top in ((1, 0), (2, 50), (3, 80)):  # each beside ten times as much of the last
        calls[top : top + 10, :10] = target
        assert called(stage, calls) == target
        calls[top : top + 10] = target


def test_the_papers_stage_has_exactly_its_72_features(rows):
    stage = fit_slide_stage(rows, as_in_paper=True)
    assert (len(stage.features), stage.ladder) == (72, None)
    new = [stage.probabilities(slide_features(field(n % 4, 100 + n))).argmax() for n in range(8)]
    assert new == [0, 1, 2, 3] * 2


def test_unlabelled_tissue_of_a_large_slide_is_never_a_piece():
    known = np.full((32, 32), -1)
    known[:8, :8], known[8:16, :16] = 2, 0
    pieces = list(pieces_of(heatmap_of(np.zeros((32, 32), int)), 2, known))
    assert sorted(piece.target for piece in pieces) == [0, 0, 2]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30))
def test_balancing_gives_each_diagnosis_the_same_share(targets):
    shares = np.bincount(targets, balanced(np.array(targets), np.arange(1.0, len(targets) + 1)))
    assert shares[shares > 0] == pytest.approx(1 / len(set(targets)))


def trials(count, seed, bias=0.0):
    """An overconfident model that is right about three times in four."""
    random, targets = np.random.default_rng(seed), np.arange(count) % 4
    logits = 1.7 * np.eye(4)[targets] + random.normal(size=(count, 4)) + [bias, 0, 0, 0]
    return Trials(
        softmax(4 * logits), targets, np.arange(count), random.random(count), np.ones(count, bool)
    )


def test_the_promise_holds_on_new_cases():
    calibration, new = fit_calibration(trials(600, 0)), trials(4000, 1)
    assert calibration.temperature == pytest.approx(4 / 1.7, rel=0.15)
    sets = [calibration.differential(p) for p in calibration.probabilities(new.raw)]
    names = np.array(["normal", "benign", "dcis", "invasive"])[new.targets]
    wrong = [len(kept) == 1 and kept != [name] for name, kept in zip(names, sets, strict=True)]
    assert np.mean(wrong) < 0.065
    missed = np.array([kept in (["normal"], ["benign"]) for kept in sets])
    assert missed[new.cancers].mean() < 0.025
    assert np.mean([len(kept) == 1 for kept in sets]) > 0.3
    assert np.mean(new.unfamiliarity > calibration.unfamiliar_beyond) < 0.08


def test_a_few_local_cases_take_out_a_bias_and_promise_only_what_they_can():
    start = Calibration(temperature=2.4, rules_out_below=0.1, rules_out_cancer_below=0.02)
    local, new = fit_calibration(trials(38, 0, bias=2), start), trials(2000, 1, bias=2)
    before, after = ((c.probabilities(new.raw).argmax(1) == new.targets) for c in (start, local))
    assert after.mean() > before.mean() + 0.1
    assert "18 of them with cancer" in local.promise
    assert "at most 6% of cancers" in local.promise
    assert local.rules_out_cancer_below <= start.rules_out_cancer_below


@pytest.mark.parametrize("cancer", [3, 4], ids=["invasive", "malignant"])
def test_diagnoses_that_a_laboratory_has_no_case_of_are_still_called(cancer):
    start, new = Calibration(temperature=2.4, rules_out_below=0.1), trials(2000, 1)
    local = trials(200, 0).where(np.arange(200) % 2 == 1)  # benign and invasive
    local = replace(local, targets=np.where(local.cancers, cancer, 1))
    calls = [c.probabilities(new.raw).argmax(1) for c in (start, fit_calibration(local, start))]
    for missing in (0, 2):
        before, after = (np.mean(called[new.targets == missing] == missing) for called in calls)
        assert after > before - 0.05


def test_the_promise_does_not_count_a_slide_without_a_patient_as_one():
    promise = fit_calibration(replace(trials(40, 0), patient_named=np.arange(40) < 8)).promise
    assert "8 patients, 4 of them with cancer, and 32 slides whose patients are not" in promise


def test_many_slides_of_a_few_patients_earn_no_trust():
    many = trials(200, 0)
    few = replace(many, patients=many.patients % 8)
    assert fit_calibration(few).rules_out_below == 0
