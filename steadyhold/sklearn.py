"""The rule list as a scikit-learn classifier."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import Signals
from steadyhold_recognizer.states import names_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ImportError:
    # The name stays importable without the extra, so that `help(steadyhold)` works.
    class BaseEstimator:  # type: ignore[no-redef]
        def __new__(cls, *_args: Any, **_settings: Any) -> Self:
            raise ImportError(
                "RuleListClassifier needs scikit-learn 1.6 or later: pip install 'steadyhold[sklearn]'."
            )

    class ClassifierMixin:  # type: ignore[no-redef]
        pass


class RuleListClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A short ordered list of boxes with no error on its training data.

    `margin` and `scale` are those of `Recognizer`, `signals` and `set_aside` those of its `fit`, and
    `random_state` gives its seed. After `fit`, `recognizer_` is the `Recognizer` itself, to print, save or export.
    """

    def __init__(
        self,
        *,
        margin: float = 0.1,
        scale: ArrayLike | None = None,
        signals: Signals | None = None,
        set_aside: float = 0.0,
        random_state: Any = 0,
    ) -> None:
        self.margin = margin
        self.scale = scale
        self.signals = signals
        self.set_aside = set_aside
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        states, actions = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(actions)
        seed: Any = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        names = getattr(self, "feature_names_in_", None)
        self.recognizer_ = Recognizer(self.margin, self.scale, seed).fit(
            states, actions, feature_names=names, signals=self.signals, set_aside=self.set_aside
        )
        self.classes_: NDArray[Any] = np.unique(actions)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        if names_of(X) is not None and hasattr(self, "feature_names_in_"):
            states: Any = X  # scikit-learn's check would refuse columns in another order.
        else:
            states = validate_data(self, X, dtype=np.float64, reset=False)
        return self.recognizer_.predict(states).astype(self.classes_.dtype, copy=False)
