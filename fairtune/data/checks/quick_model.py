"""A model that takes a second to fit, to learn what the features can tell before a study runs."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from fairtune.data.dataset import Features, Rows
from fairtune.metrics.outcomes import take_optional
from fairtune.types import Bools, Floats

#: With fewer rows, nothing can be learnt.
FEWEST_ROWS = 50
#: A number is held within this many standard deviations of its mean.
_REACH = 4.0
_ROUNDS, _PATIENCE = 300, 15
_FOLDS = 4
#: No more folds are scored once this many rows have been, and no more rows than this teach one.
_ENOUGH, _MOST_TAUGHT = 10_000, 100_000


def folds_of(rows: Rows) -> list[Bools]:
    """Divide some rows at random, keeping each cluster whole."""
    units = np.arange(len(rows)) if rows.clusters is None else rows.clusters
    fold = np.random.default_rng(0).integers(_FOLDS, size=units.max() + 1)[units]
    return [fold == index for index in range(_FOLDS)]


def out_of_fold(rows: Rows, folds: Sequence[Bools]) -> Floats:
    """Return each fold's margins by a model of all other rows. A row that is not scored has NaN."""
    margins, random = np.full(len(rows), np.nan), np.random.default_rng(0)
    for fold in folds:
        taught = random.permutation(np.flatnonzero(~fold & ~np.isnan(rows.labels)))[:_MOST_TAUGHT]
        if len(taught) >= FEWEST_ROWS and fold.any():
            margins[fold] = _fit(rows.take(taught))(rows.features.take(fold))
        if np.isfinite(margins).sum() >= _ENOUGH:
            break
    return margins


def linear_fits(features: Features, targets: Floats) -> Floats:
    """Return (n, k) what a linear model of the features makes of each of k ``targets``."""
    from sklearn.linear_model import Ridge

    encoded = _encoder(features)(features)
    return np.asarray(Ridge(10).fit(encoded, targets).predict(encoded)).reshape(targets.shape)


def _encoder(known: Features) -> Callable[[Features], sparse.csr_array]:
    """Return what turns features into standard scores, marks of blanks and one-hot categories."""
    numbers = np.ma.masked_invalid(known.numbers.astype(np.float64))
    means, scales = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
    sizes = known.codes.max(axis=0, initial=0) + 2
    starts = np.cumsum(sizes) - sizes

    def encode(features: Features) -> sparse.csr_array:
        standard = ((features.numbers - means) / np.where(scales, scales, 1)).clip(-_REACH, _REACH)
        places = starts + np.where(features.codes + 1 < sizes, features.codes + 1, 0)
        ends = np.arange(len(features) + 1) * len(sizes)
        shape = (len(features), int(sizes.sum()))
        one_hot = sparse.csr_array((np.ones(places.size), places.ravel(), ends), shape)
        dense = sparse.csr_array(np.hstack([np.nan_to_num(standard), np.isnan(standard)]))
        return sparse.hstack([dense, one_hot], format="csr", dtype=np.float64)

    return encode


def _fit(rows: Rows) -> Callable[[Features], Floats]:
    """Return what gives new rows their margins. For any log link, the Poisson loss serves.

    A linear model suits few rows and boosted trees suit many, so trees are added to a linear model
    for as long as they help on a fifth of the rows.
    """
    import lightgbm
    from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

    features, target, task = rows.features, rows.labels, rows.task
    if not np.ptp(target) or not features.numbers.shape[1] + features.codes.shape[1]:
        return lambda rows: np.zeros(len(rows))
    encode = _encoder(features)
    objective, linear, weights, sign, level = "l2", Ridge(10), None, 1, 0.0
    if task.is_classification:
        objective, linear = "binary", LogisticRegression(C=0.1, solver="newton-cg")
    elif task.is_multiplicative:
        weights, sign = rows.row_weights() / rows.row_weights().mean(), task.sign
        level = task.best_constant(target, weights)
        target = target / np.average(target, weights=weights)
        ridge = 10 * np.average((target - 1) ** 2, weights=weights) / len(target)
        objective, linear = "poisson", PoissonRegressor(alpha=ridge, max_iter=1000)
    linear.fit(encode(features), target, weights)

    def line(encoded: sparse.csr_array) -> Floats:
        return np.asarray(encoded @ np.ravel(linear.coef_) + linear.intercept_)

    def matrix(rows: Features) -> Floats:
        return np.hstack([rows.numbers, np.where(rows.codes < 0, np.nan, rows.codes)])

    start, table = line(encode(features)), matrix(features)
    categories = list(range(features.numbers.shape[1], table.shape[1]))
    aside = np.random.default_rng(0).permutation(len(target)) < len(target) // 5
    taught, watched = (
        lightgbm.Dataset(
            table[rows],
            target[rows],
            weight=take_optional(weights, rows),
            init_score=start[rows],
            categorical_feature=categories,
        )
        for rows in (~aside, aside)
    )
    settings = {"objective": objective, "num_leaves": 12, "max_bin": 63}
    trees = lightgbm.train(
        settings | {"verbose": -1, "num_threads": 1, "deterministic": True, "force_row_wise": True},
        taught,
        _ROUNDS,
        valid_sets=[watched],
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )
    return lambda new: np.asarray(
        level + sign * (line(encode(new)) + trees.predict(matrix(new), raw_score=True))
    )
