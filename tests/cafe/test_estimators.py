import numpy as np
import pytest
from builders.feature_tables import draw_cases
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from lobule.cafe.arrays import logistic, originals
from lobule.cafe.estimators import (
    ActiveFeatures,
    Cafe,
    ConditionalForest,
    ConvolutionalNetwork,
    EarlyStoppingLogistic,
    L1Logistic,
    MedianOverSeeds,
    MultilayerPerceptron,
    RandomForest,
    lasso,
)
from lobule.cafe.estimators.conditional import permutation_statistics
from lobule.cafe.estimators.convolutional import Network
from lobule.cafe.estimators.lasso_path import solve_path
from lobule.statistics import deal_folds

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

MODELS = [
    L1Logistic(folds=3),
    EarlyStoppingLogistic(patience=300),
    MultilayerPerceptron(),
    ConvolutionalNetwork(epochs=40),
    RandomForest(trees=10),
    ConditionalForest(trees=20),
    Cafe(seeds=1),
    MedianOverSeeds(ConditionalForest(trees=5), seeds=3),
]


@parametrize_with_checks([*MODELS, ActiveFeatures(count=2)])
def test_conforms_to_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_learns_from_few_cases_in_any_units(model):
    """Also the switched direction, in which the test set is the larger."""
    (values, positive), (unseen, truth) = draw_cases(50), draw_cases(120, seed=1)
    units = np.array([1e-9, 1e-9, 1e8, 1, 1, 1, 1, 1])
    if isinstance(model, ConvolutionalNetwork):  # one seed's AUC runs from chance to 0.95
        model = MedianOverSeeds(model, seeds=15)
    model.fit(values * units, positive)
    assert roc_auc_score(truth, model.decision_function(unseen * units)) > 0.88


@given(
    seed=st.integers(0, 999),
    cases=st.integers(8, 40),
    width=st.integers(3, 60),
    likeness=st.sampled_from([0, 3, 1000]),
)
def test_the_path_meets_the_conditions_for_a_minimum(seed, cases, width, likeness):
    values, positive = draw_cases(cases, seed, width=width)
    values += likeness * values[:, :1]
    problem = lasso.LassoProblem(values, positive)
    standard, penalties = problem.standard, problem.penalties[::9]
    subsets = np.array([np.arange(cases) % 3 != fold for fold in range(3)])
    solved = set()
    for solutions in solve_path(standard, positive, subsets, penalties, tolerance=1e-4):
        for subset, step, weights, _ in zip(*solutions, strict=True):
            x, y = standard[subsets[subset]], positive[subsets[subset]]
            residuals = y - logistic(weights[0] + x @ weights[1:])
            pull = residuals @ x / len(x) / x.std(axis=0) / penalties[step]
            active = weights[1:] != 0
            assert np.abs(pull).max() < 1.001
            assert pull[active] == pytest.approx(np.sign(weights[1:][active]), abs=1e-3)
            solved.add((subset, step))
    assert len(solved) == 3 * len(penalties)


def test_copies_share_a_weight_and_constants_get_none():
    values, positive = draw_cases(60)
    padded = np.column_stack([values, 2 * values[:, 0] + 1, np.ones(60)])
    assert originals(padded).tolist() == [*range(8), 0, -1]
    plain, model = L1Logistic().fit(values, positive), L1Logistic().fit(padded, positive)
    assert model.decision_function(padded) == pytest.approx(plain.decision_function(values))
    assert model.coef_[[0, 8, 9]] == pytest.approx(plain.coef_[0] * np.array([0.5, 0.25, 0]))


def test_active_features_are_the_informative_ones():
    values, positive = draw_cases(120, width=40)
    assert ActiveFeatures().fit(values, positive).support_[:3].all()
    assert ActiveFeatures(count=3).fit(values, positive).get_support(True).tolist() == [0, 1, 2]


def test_selection_inside_each_fold_finds_nothing_in_noise():
    values, positive = draw_cases(60, signal=0, width=400)
    selector, model = ActiveFeatures(count=10), EarlyStoppingLogistic(patience=300)
    leaked = cross_val_score(model, selector.fit_transform(values, positive), positive, cv=5)
    honest = cross_val_score(make_pipeline(selector, model), values, positive, cv=5)
    assert honest.mean() < 0.65 < 0.75 < leaked.mean()


def test_patients_reach_the_inner_folds_of_a_pipeline(monkeypatch):
    given_patients = []

    def recording(positive, patients, *rest):
        given_patients.append(patients.tolist())
        return deal_folds(positive, patients, *rest)

    monkeypatch.setattr(lasso, "deal_folds", recording)
    patients = (np.arange(40) // 2).tolist()
    model = MedianOverSeeds(make_pipeline(ActiveFeatures(), L1Logistic()), seeds=1)
    model.fit(*draw_cases(40), groups=patients)
    assert given_patients == [patients, patients]


def test_the_median_over_seeds_varies_less_and_reports_progress():
    (values, positive), (unseen, _) = draw_cases(60, signal=1), draw_cases(30, seed=1)
    steps = []

    def spread(seeds):
        models = [
            MedianOverSeeds(ConditionalForest(3), seeds, 1, lambda *step: steps.append(step), state)
            for state in range(6)
        ]
        return np.std([m.fit(values, positive).predict_proba(unseen) for m in models], 0).mean()

    assert spread(15) < spread(1) / 2
    assert ("Fitting each seed", 15, 15) in steps


def test_early_stopping_stops_before_it_overfits():
    values, positive = draw_cases(40, signal=0, width=100)
    model = EarlyStoppingLogistic().fit(values, positive)
    # Run to the end, it would be all but certain of every training case.
    assert np.median(np.abs(model.decision_function(values))) < 2


def test_the_statistic_is_standardised_over_permutations():
    values, positive = draw_cases(25)
    random = np.random.default_rng(0)
    sums = random.permuted(np.tile(positive, (40_000, 1)), axis=1) @ values
    expected = (positive @ values - sums.mean(axis=0)) ** 2 / sums.var(axis=0)
    assert permutation_statistics(values, positive) == pytest.approx(expected, rel=0.03, abs=0.03)


def test_a_conditional_tree_does_not_favour_features_with_many_values():
    random, chosen = np.random.default_rng(0), []
    for _ in range(200):
        values = np.column_stack([random.normal(size=40), random.permutation(40) % 2])
        forest = ConditionalForest(trees=1, fraction=1).fit(values, np.arange(40) % 2)
        chosen.append(forest.trees_[0][0].feature)
    assert 0.4 < np.mean(chosen) < 0.6


def test_the_networks_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    signal, positive = random.normal(size=(5, 12, 1)), np.arange(5) % 2 == 0
    network = Network(12, (2, 3), 4, random)
    network.parameters = [random.normal(0, 0.5, part.shape) for part in network.parameters]
    loss, gradients = network.loss(signal, positive), network.gradients(signal, positive)
    for part, gradient in zip(network.parameters, gradients, strict=True):
        for index in np.ndindex(part.shape):
            part[index] += 1e-7
            slope = (network.loss(signal, positive) - loss) / 1e-7
            part[index] -= 1e-7
            assert slope == pytest.approx(gradient[index], abs=1e-5)
