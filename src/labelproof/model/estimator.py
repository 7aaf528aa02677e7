"""`auto` as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter, validate_data

from labelproof.checks.rows import RowChecks
from labelproof.core.errors import InputError
from labelproof.data.dataset import UNLABELLED, Columns, Dataset
from labelproof.data.read import read_dataset
from labelproof.data.schema import Schema
from labelproof.data.tables.memory import from_strings
from labelproof.encoders.fit import fit_encoder
from labelproof.labels.annotations import Annotations
from labelproof.labels.case import Case
from labelproof.labels.diagnosis import diagnose
from labelproof.labels.findings import Findings
from labelproof.labels.judge import judge
from labelproof.model.learning import learn
from labelproof.model.settings import Settings
from labelproof.model.weights import checked_weights

FOLDS = 5


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for labels that are partly wrong.

    It trains on every row and sets no thresholds. For accept, review and reject, and for a model
    that is saved without pickle, use `labelproof.train`.

    Parameters
    ----------
    estimator : classifier, default=None
        Your own model. Its held-out predictions help to judge the labels, and a clone of it is
        then fitted on the corrected ones. By default, `auto` chooses the model.
    vmr : float, default=None
        The weight of Virtual Margin Regularization, for the default model.
    epochs : int, default=None
        The length of training, for the default model.
    balance : bool, default=False
        Predict as if all classes were equally common, so that rare ones are found.
    text : str or list of str, default=None
        A DataFrame's columns of free text, if they are not recognised.
    encoder : str, default=None
        A pretrained model for text, as in `labelproof.train`.
    device : str, default="auto"
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    p_wrong_ : ndarray of shape (n_samples,)
        The probability that each training label is wrong. NaN for a row with none.
    suspect_ : ndarray of shape (n_samples,)
        Whether each training label is worth checking.
    suggested_ : ndarray of shape (n_samples,)
        Each training row's most likely class.
    copy_of_ : ndarray of shape (n_samples,)
        The first row of each row's set of copies, or -1 for that row and for single rows.
    outlier_ : ndarray of shape (n_samples,)
        Whether each training row is unlike the rest.
    estimator_ : classifier or None
        The fitted clone of `estimator`.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        vmr: float | None = None,
        epochs: int | None = None,
        balance: bool = False,
        text: Any = None,
        encoder: str | None = None,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.vmr = vmr
        self.epochs = epochs
        self.balance = balance
        self.text = text
        self.encoder = encoder
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """X is an array, a sparse matrix, a list of strings, or a DataFrame of any columns.

        None in `y` means unlabelled. Rows that share a value in `groups` never judge each other.
        """
        numbers = self._numbered(y)
        X = self._checked(X, reset=True)
        seed = int(check_random_state(self.random_state).randint(2**31))
        given = np.where(numbers == UNLABELLED, np.nan, numbers)
        data = read_dataset((_readable(X), given), Columns.of(text=self.text), name="X")
        data = replace(data, y=numbers, classes=tuple(self.classes_.tolist()))
        data = data if groups is None else data.with_groups(groups)
        weights = checked_weights(sample_weight, len(data))
        hidden = (numbers == UNLABELLED) | (False if weights is None else weights == 0)
        if len(np.unique(numbers[~hidden])) < 2:
            raise InputError("y holds only one class. A classifier needs two or more.")

        self._schema = Schema.of(data)
        self._encoder = fit_encoder(data, self.encoder, device=self.device)
        said, checks, layout = (
            Annotations.unchecked(numbers),
            RowChecks.of(data),
            self._encoder.layout,
        )
        x, table, rows = self._encoder(data), layout.kind == "table", np.flatnonzero(~hidden)
        case = Case(said, len(data.classes), x, table, checks.copy_of, checks.units, hidden, seed)
        if self.estimator is None:
            settings = Settings(
                vmr=self.vmr,
                epochs=self.epochs,
                seed=seed,
                device=self.device,
                balance=self.balance,
            )
            result = learn(case, layout, rows, settings, weights=weights)
            self._predictor, self.estimator_ = result.predictor.in_float64(), None
            judgement, found = result.judgement, result.diagnosis
        else:
            judgement = judge(case, {"estimator": self._held_out(X, case)})
            found = diagnose(judgement.posterior, said)
            self.estimator_ = self._refitted(X, rows, found.suggested[rows], weights)
        checks = Findings.of(data, case, judgement, found, checks).row_checks
        self.p_wrong_, self.suspect_ = found.p_wrong, found.suspect
        self.suggested_ = self.classes_[found.suggested]
        self.copy_of_, self.outlier_ = checks.copy_of, checks.outlier
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shape (n_samples, n_classes), in the order of `classes_`."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        if self.estimator_ is not None:
            return _probabilities(self.estimator_, X, self.classes_)
        data: Dataset = read_dataset(_readable(X), labels="none", like=self._schema, name="X")
        logits = self._predictor(self._encoder(data), self.device).logits
        return softmax(logits.astype(np.float64), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        wrapped = None if self.estimator is None else get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan = wrapped is None or wrapped.allow_nan
        tags.input_tags.sparse = wrapped is None or wrapped.sparse
        return tags

    def _numbered(self, y: Any) -> np.ndarray:
        if isinstance(y, list | tuple) and pd.isna(np.array(y, object)).any():
            y = np.array(y, object)  # or NumPy would spell a NaN among strings
        if y is None:
            validate_data(self, y=y)  # which raises as scikit-learn words it
        y = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
        missing = pd.isna(y)
        missing[~missing] = y[~missing] == "" if y.dtype.kind in "OU" else False
        known = np.array(y[~missing].tolist()) if missing.any() else y
        if len(y) and missing.all():
            raise InputError("Input y contains NaN or None in every row. Label some rows.")
        check_classification_targets(validate_data(self, y=known))
        numbers = np.full(len(y), UNLABELLED)
        self.classes_, numbers[~missing] = np.unique(known, return_inverse=True)
        return numbers

    def _checked(self, X: Any, reset: bool) -> Any:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if from_strings(X) is not None:
            return X
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan"
        )

    def _held_out(self, X: Any, case: Case) -> np.ndarray:
        """Log probabilities for each fold, from the user's estimator fitted on the others."""
        folds, y = case.lesson().folds(FOLDS), case.taught
        probs = np.zeros((len(y), len(self.classes_)))
        for fold in np.unique(folds):
            inside = np.flatnonzero((folds != fold) & (y != UNLABELLED))
            if len(np.unique(y[inside])) > 1:
                member = clone(self.estimator).fit(_take(X, inside), self.classes_[y[inside]])
                outside = np.flatnonzero(folds == fold)
                probs[outside] = _probabilities(member, _take(X, outside), self.classes_)
        return np.log(probs + 1e-3).astype(np.float32)

    def _refitted(self, X: Any, rows: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Any:
        weights = None if weights is None else weights[rows]
        if self.balance:
            weights = np.ones(len(y)) if weights is None else weights
            weights = weights * weights.sum() / len(np.unique(y)) / np.bincount(y, weights)[y]
        if weights is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            raise InputError(
                f"{type(self.estimator).__name__}.fit takes no sample_weight, which weights and "
                "balance=True need. Weigh the classes in the estimator itself."
            )
        extra = {} if weights is None else {"sample_weight": weights}
        return clone(self.estimator).fit(_take(X, rows), self.classes_[y], **extra)


def _take(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    return X.iloc[rows] if isinstance(X, pd.DataFrame | pd.Series) else X[rows]


def _probabilities(estimator: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """For an estimator without probabilities, its answer gets all the weight."""
    if not hasattr(estimator, "predict_proba"):
        return (np.asarray(estimator.predict(X))[:, None] == classes).astype(np.float64)
    given = estimator.predict_proba(X)
    probs = np.zeros((len(given), len(classes)))
    probs[:, np.searchsorted(classes, estimator.classes_)] = given
    return probs


def _readable(X: Any) -> Any:
    """An array with blanks is read as a table, which has missing values."""
    if isinstance(X, pd.DataFrame) or from_strings(X) is not None:
        return X
    dense = X.toarray() if hasattr(X, "toarray") else X
    return pd.DataFrame(dense) if np.isnan(dense).any() else dense
