"""`auto` as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from labelproof.core.errors import InputError
from labelproof.data.dataset import Dataset
from labelproof.data.read import read_dataset
from labelproof.data.schema import Schema
from labelproof.encoders.fit import fit_encoder
from labelproof.learn.auto.boosting import assign_folds
from labelproof.learn.auto.diagnosis import diagnose_in_rounds, screen
from labelproof.learn.contract import TrainingSet
from labelproof.model.findings import LabelFindings
from labelproof.model.predictor import Predictor
from labelproof.model.settings import Settings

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
    device : str, default="auto"
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    p_wrong_ : ndarray of shape (n_samples,)
        The probability that each training label is wrong.
    suspect_ : ndarray of shape (n_samples,)
        Whether each training label is more likely wrong than right.
    suggested_ : ndarray of shape (n_samples,)
        Each training row's most likely class.
    estimator_ : classifier or None
        The fitted clone of `estimator`.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        vmr: float | None = None,
        epochs: int | None = None,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.vmr = vmr
        self.epochs = epochs
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """X is an array, a sparse matrix or a DataFrame, which may hold categories and blanks."""
        y = column_or_1d(validate_data(self, y=y), warn=True)
        X = self._checked(X, reset=True)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class. A classifier needs two or more.")
        seed = int(check_random_state(self.random_state).randint(2**31))
        settings = Settings(vmr=self.vmr, epochs=self.epochs, seed=seed, device=self.device)

        data = read_dataset((_readable(X), numbers), name="X")
        self._schema, self._encoder = Schema.of(data), fit_encoder(data)
        nobody = np.zeros(len(y), bool)
        rows = TrainingSet(
            self._encoder(data), numbers, len(self.classes_), self._encoder.layout, nobody
        )
        if self.estimator is None:
            learned = settings.new_learner().fit(rows, settings.schedule())
            self._predictor, self.estimator_ = Predictor(learned.net, learned.trees), None
            posterior = learned.posterior
        else:
            scores = screen(rows.x, rows, seed) | {"estimator": self._held_out(X, numbers, seed)}
            posterior = diagnose_in_rounds(scores, rows, seed).posterior
            self.estimator_ = clone(self.estimator).fit(X, self.classes_[posterior.argmax(axis=1)])
        findings = LabelFindings(data, posterior, nobody)
        self.p_wrong_, self.suspect_ = findings.p_wrong, findings.suspect
        self.suggested_ = self.classes_[posterior.argmax(axis=1)]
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

    def _checked(self, X: Any, reset: bool) -> Any:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", ensure_all_finite="allow-nan"
        )

    def _held_out(self, X: Any, numbers: np.ndarray, seed: int) -> np.ndarray:
        """Log probabilities for each fold, from the user's estimator fitted on the others."""
        folds, y = assign_folds(numbers, FOLDS, seed), self.classes_[numbers]
        rows = X.iloc if isinstance(X, pd.DataFrame) else X
        probs = np.zeros((len(y), len(self.classes_)))
        for fold in np.unique(folds):
            inside = folds != fold
            if len(np.unique(y[inside])) > 1:
                member = clone(self.estimator).fit(rows[inside], y[inside])
                probs[~inside] = _probabilities(member, rows[~inside], self.classes_)
        return np.log(probs + 1e-3)


def _probabilities(estimator: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """For an estimator without probabilities, its answer gets all the weight."""
    if not hasattr(estimator, "predict_proba"):
        return (np.asarray(estimator.predict(X))[:, None] == classes).astype(np.float64)
    probs = np.zeros((X.shape[0], len(classes)))
    probs[:, np.searchsorted(classes, estimator.classes_)] = estimator.predict_proba(X)
    return probs


def _readable(X: Any) -> Any:
    """An array with blanks is read as a table, which has missing values."""
    if isinstance(X, pd.DataFrame):
        return X
    dense = X.toarray() if hasattr(X, "toarray") else X
    return pd.DataFrame(dense) if np.isnan(dense).any() else dense
