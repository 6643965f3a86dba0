"""Our L1 path against glmnet, and our conditional inference trees against party."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from builders.feature_tables import draw_cases

from lobule.cafe.estimators import ConditionalForest, L1Logistic
from lobule.statistics import deal_folds


def run_r(folder, package, code, **arrays):
    """Run R code that sees the arrays as matrices; what it passes to `give` comes back."""
    reason = f"needs R with {package} (Debian: r-cran-{package})"
    absent = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    if not shutil.which("Rscript"):
        absent(reason)
    lines = [
        f"if (!suppressMessages(require({package}))) quit(status = 77)",
        'give <- function(value) cat(format(as.numeric(value), digits = 15), "\\n")',
    ]
    for name, array in arrays.items():
        np.savetxt(folder / name, array)
        lines.append(f'{name} <- drop(as.matrix(read.table("{name}")))')
    (folder / "check.R").write_text("\n".join([*lines, code]), encoding="utf-8")
    done = subprocess.run(
        ["Rscript", "check.R"], cwd=folder, capture_output=True, encoding="utf-8", check=False
    )
    if done.returncode == 77:
        absent(reason)
    assert done.returncode == 0, done.stderr
    return [np.array(line.split(), float) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(("criterion", "width"), [("deviance", 150), ("auc", 12)])
def test_l1_matches_cv_glmnet(tmp_path, monkeypatch, criterion, width):
    values, positive = draw_cases(110, signal=1, width=width)
    values = (values + 0.7 * values[:, 3:4]) * np.geomspace(1e-3, 1e3, width)
    folds = deal_folds(positive, None, 10, np.random.default_rng(0))
    monkeypatch.setattr("lobule.cafe.estimators.lasso.deal_folds", lambda *_: folds)
    ours = L1Logistic(criterion).fit(values, positive)

    penalties, losses, chosen, weights = run_r(
        tmp_path,
        "glmnet",
        f"""
        give(glmnet(x, y, family = "binomial")$lambda)
        fit <- cv.glmnet(x, y, family = "binomial", foldid = folds + 1, lambda = path,
                         type.measure = "{criterion}", thresh = 1e-12)
        give(fit$cvm); give(fit$lambda.min); give(coef(fit, s = {ours.penalty_!r}))
        """,
        x=values,
        y=positive,
        folds=folds,
        path=ours.penalties_,
    )
    assert ours.penalties_[: len(penalties)] == pytest.approx(penalties, rel=1e-6)
    losses = 1 - losses if criterion == "auc" else losses
    # Before any weight enters, an AUC is made of ties, which glmnet's rounding breaks.
    assert ours.losses_[0, 5:] == pytest.approx(losses[5:], rel=2e-3, abs=0.004)
    # Neighbouring penalties can tie to within the solvers' tolerance.
    assert ours.penalty_ == pytest.approx(chosen[0], rel=0.05)
    assert [ours.intercept_, *ours.coef_] == pytest.approx(weights, rel=2e-3, abs=1e-9)


def test_trees_and_forest_match_party(tmp_path):
    (values, positive), (unseen, _) = draw_cases(150, signal=1), draw_cases(80, 1, signal=1)
    values[:, 1], unseen[:, 1] = values[:, 1].round(), unseen[:, 1].round()  # ties
    stopped, full, forest = run_r(
        tmp_path,
        "party",
        """
        set.seed(1)
        cases <- data.frame(x, y = factor(y))
        show <- function(fit) give(sapply(treeresponse(fit, data.frame(unseen)), `[`, 2))
        for (level in c(0.95, 0))
            show(ctree(y ~ ., cases, controls = ctree_control(
                testtype = "Univariate", mincriterion = level)))
        show(cforest(y ~ ., cases, controls = cforest_unbiased(ntree = 1500)))
        """,
        x=values,
        y=positive,
        unseen=unseen,
    )

    def ours(**settings):
        return ConditionalForest(**settings).fit(values, positive).predict_proba(unseen)[:, 1]

    assert len(set(full)) > len(set(stopped)) > 2
    assert ours(trees=1, fraction=1, tried=8, alpha=0.05) == pytest.approx(stopped, abs=1e-9)
    assert ours(trees=1, fraction=1, tried=8) == pytest.approx(full, abs=1e-9)
    # Two forests draw different samples, and two runs of party differ by 0.007.
    assert np.abs(ours(trees=1500) - forest).mean() < 0.012
