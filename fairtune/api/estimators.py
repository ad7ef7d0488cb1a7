"""scikit-learn estimators that train one model, with one penalty at one strength."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fairtune.data.dataset import Rows
from fairtune.data.direction import direction_refusal
from fairtune.data.features.encoding import encode_frame, with_companions
from fairtune.errors import InputError
from fairtune.fairness.registry import find_metric
from fairtune.models.saved import SavedModel
from fairtune.pool.workers import devices
from fairtune.spec import StudySpec, study_from_keywords
from fairtune.tables.frames import Tabular, check_indexes, to_pandas
from fairtune.training import estimator
from fairtune.types import Floats, TaskKind

#: The ``params`` of ``calibrate`` that are no keys of ``[model]``.
_SMOOTHING, _PENALTY = ("bandwidth", "epsilon"), ("power", "allowances")
_NUMBERS = {"dtype": (np.float64, np.float32), "ensure_all_finite": "allow-nan"}


@dataclass(kw_only=True, eq=False, repr=False)
class _FairEstimator(BaseEstimator):  # type: ignore[misc]
    #: With metadata routing on, ``fit`` gets ``sensitive_features`` without a ``set_fit_request``.
    __metadata_request__fit: ClassVar = {"sensitive_features": True}
    _kind: ClassVar[TaskKind]

    penalty: str = "cs"
    strength: float = 1.0
    metric: str = "dp_gap"
    family: str = "trees"
    hyperparameters: Mapping[str, Any] | None = None
    threshold: float | None = None
    selection_rate: float | None = None
    intersect: bool = False
    continuous: bool = False
    special: Mapping[str, Sequence[float]] | None = None
    device: str = "auto"
    random_state: int | np.random.RandomState | None = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def fit(
        self,
        X: Tabular,
        y: ArrayLike,
        *,
        sensitive_features: Tabular | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train the model.

        Args:
            X: (n, features) numbers, or a table that may also hold categories and dates.
            y: (n,) labels or values.
            sensitive_features: A column for each attribute. They are needed only here, and the
                model does not see them unless ``X`` holds them too.
            sample_weight: (n,) weights of 0 or more.
        """
        if not (isinstance(self.strength, int | float | np.number) and 0 <= self.strength < np.inf):
            raise InputError(f"strength is {self.strength!r}. Use a finite number, 0 or more.")
        beside = {"sensitive_features": sensitive_features, "sample_weight": sample_weight}
        check_indexes({"X": X, "y": y, **beside})
        X, y = to_pandas(X), estimator.plain_labels(y)
        if estimator.needs_reader(X):
            validate_data(self, X, y, skip_check_array=True)
            y = column_or_1d(y, warn=True)
            if np.any(pd.isna(y)):
                raise InputError("y has missing values. Leave those rows out.")
            check_consistent_length(X, y)
        else:
            X, y = validate_data(
                self, X, y, ensure_min_samples=2, y_numeric=self._kind == "regression", **_NUMBERS
            )
        y = np.asarray(y)
        weights = estimator.weights_of(sample_weight, len(y))
        labels = self._labels(y, weights)
        names = [str(name) for name in getattr(self, "feature_names_in_", ())]
        names = names or [str(index) for index in range(self.n_features_in_)]
        strength = 0.0 if sensitive_features is None else float(self.strength)
        spec = self._spec(strength)
        if refusal := direction_refusal(spec):
            raise InputError(re.sub(r"\b(data|model)\.", "", refusal))
        schema, features, notes = estimator.learn_features(X, names, spec.task, spec.data.special)
        sensitive, remarks = estimator.groups_of(
            sensitive_features, len(labels), names, self.intersect, self.continuous
        )
        if sensitive_features is None and self.strength:
            remarks.append(
                f"{type(self).__name__} got no sensitive_features, so it was trained with no "
                "fairness penalty. Pass them to fit; in a Pipeline, enable metadata routing."
            )
        rows = Rows(spec.task, features, labels, sensitive, weights)
        self._model = estimator.train(
            spec, schema, rows, self._allowances(), self._seed(), devices.resolve(self.device)
        )
        self._names, self.threshold_ = names, self._model.shown_threshold
        if np.ptp(self._answers(self._model.scores(features))) == 0:
            remarks.append(
                f"{type(self).__name__} gives every training row the same answer, which is fair "
                "and of no use. Lower strength, set selection_rate, or give it better features."
            )
        for note in notes + remarks:
            warnings.warn(note, stacklevel=2)
        return self

    def _labels(self, y: NDArray[Any], weights: Floats | None) -> Floats:
        return np.asarray(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"))

    def _answers(self, scores: Floats) -> Floats:
        return scores if self._kind == "regression" else (scores > self.threshold_).astype(float)

    def _spec(self, strength: float) -> StudySpec:
        """Return the settings as a study, which checks them. Its limit and columns play no part."""
        if not isinstance(self.penalty, str):
            raise InputError(f"penalty is {self.penalty!r}. Give one penalty's name.")
        if self.continuous and not find_metric(self.metric).takes_continuous:
            raise InputError('With continuous=True, set metric="cvm" and penalty="cvm".')
        given = self.hyperparameters or {}
        return study_from_keywords(
            target="y",
            favourable=1 if self._kind == "classification" else None,
            lower_is_favourable=getattr(self, "lower_is_favourable", None),
            loss=getattr(self, "loss", None),
            tweedie_power=getattr(self, "tweedie_power", None),
            special=self.special,
            sensitive="sensitive_features",
            continuous="sensitive_features" if self.continuous else None,
            limit=0.5,
            metric=self.metric,
            penalty=self.penalty,
            family=self.family,
            threshold=self.threshold,
            selection_rate=self.selection_rate,
            power=given.get("power"),
            model={key: value for key, value in given.items() if key not in _SMOOTHING + _PENALTY},
            search={key: value for key, value in given.items() if key in _SMOOTHING}
            | ({"lambda": strength} if strength else {}),
        )

    def _allowances(self) -> dict[str, dict[str, float]]:
        try:
            given = (self.hyperparameters or {}).get("allowances", {})
            return TypeAdapter(dict[str, dict[str, float]]).validate_python(given)
        except ValidationError:
            raise InputError(
                "hyperparameters['allowances'] must be as `calibrate` gives it: a number for each "
                "group of each attribute. Remove it to press all groups alike."
            ) from None

    def _seed(self) -> int:
        """Draw a seed, never from NumPy's global generator."""
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**30))
        return int(np.random.default_rng(self.random_state).integers(2**30))

    def _scores(self, X: Tabular) -> Floats:
        check_is_fitted(self)
        schema, X = self._model.schema, to_pandas(X)
        if schema.columns == schema.numeric == tuple(self._names) and not (
            schema.dates or estimator.needs_reader(X)
        ):
            features = estimator.number_features(validate_data(self, X, reset=False, **_NUMBERS))
            return self._model.shown(self._model.scores(with_companions(schema, features)))
        validate_data(self, X, reset=False, skip_check_array=True)
        features, notes = encode_frame(schema, estimator.named(X, self._names))
        for note in notes.warnings():
            warnings.warn(note, stacklevel=3)
        return self._model.shown(self._model.scores(features))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_model" in state:
            state["_model"] = self._model.files()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_model" in state:
            state = state | {"_model": SavedModel.from_files(state["_model"])}
        super().__setstate__(state)


@dataclass(kw_only=True, eq=False, repr=False)
class FairClassifier(ClassifierMixin, _FairEstimator):  # type: ignore[misc]
    """A binary classifier whose loss is the log loss plus ``strength`` times a fairness penalty.

    It promises no limit: :func:`fairtune.tune` finds the strength for one, and tests the result.

    Args:
        penalty: ``cs``, ``cvm`` or another penalty's name.
        strength: λ. 0 trains without the penalty.
        metric: The kind of parity that the penalty aims at, as in a study file.
        family: ``trees``, ``scorecard``, ``mlp`` or an installed plug-in.
        hyperparameters: Values for the family's keys of ``[model]``, ``monotone``, and the
            penalty's ``bandwidth`` or ``epsilon``.
        threshold: The probability above which a row gets ``pos_label``; by default 0.5.
        selection_rate: Sets the threshold so that this share of rows does.
        pos_label: The favourable label; by default the second of ``classes_``.
        intersect: Also penalise the combinations of several sensitive columns.
        continuous: The sensitive columns are measures and not groups.
        special: Special codes by column, as in a study file. By default they are recognised.
        device: ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
        random_state: ``None`` gives a different model each time.

    Attributes:
        classes_: The two labels, sorted.
        threshold_: The threshold that ``predict`` uses.
    """

    _kind = "classification"

    pos_label: object = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def predict(self, X: Tabular) -> NDArray[Any]:
        """Return (n,) labels for ``X``, which has the columns that ``fit`` saw."""
        selected = self._scores(X) > self.threshold_
        return self.classes_[np.where(selected, self._favourable, 1 - self._favourable)]

    def predict_proba(self, X: Tabular) -> Floats:
        """Return (n, 2) probabilities for the rows of ``X``, in the order of ``classes_``."""
        scores = self._scores(X)
        return np.column_stack([1 - scores, scores] if self._favourable else [scores, 1 - scores])

    def score(self, X: Tabular, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of the predictions for ``X``, with arguments as in ``fit``."""
        check_indexes({"X": X, "y": y, "sample_weight": sample_weight})
        return float(super().score(X, estimator.plain_labels(y), sample_weight))

    def _labels(self, y: NDArray[Any], weights: Floats | None) -> Floats:
        if len(np.unique(y)) != 2:  # two values are labels, even 0.5 and 1.5
            check_classification_targets(y)
            if (kind := type_of_target(y, input_name="y")) != "binary":
                raise InputError(
                    f"Only binary classification is supported. The type of the target is {kind}. "
                    "Merge the labels into the favourable ones and the rest."
                )
        if len(np.unique(y if weights is None else y[weights > 0])) < 2:
            raise InputError("y has only one class among the rows that have weight. Give it two.")
        self.classes_: NDArray[Any] = np.unique(y)
        classes = self.classes_.tolist()
        if self.pos_label is not None and self.pos_label not in classes:
            raise InputError(f"pos_label is {self.pos_label!r}. Use one of y's labels: {classes}.")
        self._favourable = 1 if self.pos_label is None else classes.index(self.pos_label)
        return np.asarray(y == self.classes_[self._favourable], np.float64)


@dataclass(kw_only=True, eq=False, repr=False)
class FairRegressor(RegressorMixin, _FairEstimator):  # type: ignore[misc]
    """A regressor that minimises its ``loss`` plus ``strength`` times a fairness penalty.

    It takes the arguments of :class:`FairClassifier`, except ``pos_label``. ``dp_gap`` and
    ``impact_ratio`` compare the groups' shares on the favourable side of ``threshold``, by default
    the median; ``ks_gap`` and ``cvm`` compare whole distributions.

    Args:
        lower_is_favourable: Whether a person wants a low prediction, as of a price. It is required
            with ``impact_ratio`` or a ``selection_rate``.
        loss: ``"squared"``, ``"poisson"``, ``"gamma"`` or ``"tweedie"``. With an exposure, fit the
            total over the exposure, and give the exposure as ``sample_weight``.
        tweedie_power: Of the Tweedie loss: above 1 and below 2, and by default 1.5.
    """

    _kind = "regression"

    lower_is_favourable: bool | None = None
    loss: str = "squared"
    tweedie_power: float | None = None

    def predict(self, X: Tabular) -> Floats:
        """Return (n,) values for the rows of ``X``, in the units of ``y``."""
        return self._scores(X)

    def score(self, X: Tabular, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the R² of the predictions for ``X``, with arguments as in ``fit``."""
        check_indexes({"X": X, "y": y, "sample_weight": sample_weight})
        return float(super().score(X, estimator.plain_labels(y), sample_weight))
