"""Calls a model that has scikit-learn's methods, as those of CatBoost, XGBoost and LightGBM do too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import volley_features
from volley_features import is_a, is_of_a_library, steps_of
from volley_model import Misfit, Model, Outputs, name_outputs

# Their predict is the likeliest class, and would do all the work of predict_proba again.
PREDICT_THE_LIKELIEST = (
    "ExtraTreesClassifier",
    "GradientBoostingClassifier",
    "HistGradientBoostingClassifier",
    "LGBMClassifier",
    "RandomForestClassifier",
    "XGBClassifier",
)


def wrap(estimator: Any, threads: int) -> Model:
    if is_a(estimator, "xgboost", "Booster"):
        raise TypeError('a Booster takes no data frame; save it with booster.save_model("model.json"), and name that')
    title = f"A {type(estimator).__name__}"
    estimator = getattr(estimator, "best_estimator_", estimator)
    limit_threads(estimator, threads)
    *transformers, last = steps_of(estimator)
    classes = classes_of(estimator)
    has_probabilities = classes is not None and hasattr(estimator, "predict_proba")
    options = {"thread_count": threads} if is_a(last, "catboost") else {}
    arrange = arranger(estimator)

    def predict(frame: pd.DataFrame) -> Outputs:
        values = arrange(frame)
        for transformer in transformers:
            values = transformer.transform(values)
        if not has_probabilities:
            return name_outputs(last.predict(values, **options))
        probabilities = last.predict_proba(values, **options)
        if is_of_a_library(last) and is_a(last, "", *PREDICT_THE_LIKELIEST) and has_clear_winners(probabilities):
            prediction = np.asarray(last.classes_)[probabilities.argmax(axis=1)]
        else:
            prediction = last.predict(values, **options)
        return {"prediction": prediction, "predict_proba": probabilities}

    return Model(
        title,
        predict,
        columns=volley_features.columns_of(estimator),
        outputs=["prediction", "predict_proba"][: 1 + has_probabilities] if classes else [],
        classes=classes,
        has_probabilities=has_probabilities,
        is_regressor=any(base.__name__.endswith(("Regressor", "RegressorMixin")) for base in type(last).__mro__),
    )


def classes_of(estimator: Any) -> list[Any] | None:
    """Returns None unless the model gives one class for each row."""
    classes = getattr(estimator, "classes_", None)
    if classes is None or len(classes) == 0 or np.ndim(classes[0]) > 0 or getattr(estimator, "multilabel_", False):
        return None
    binarizer = getattr(steps_of(estimator)[-1], "_label_binarizer", None)
    if getattr(binarizer, "y_type_", "") == "multilabel-indicator":
        return None
    return list(np.asarray(classes).tolist())


def has_clear_winners(probabilities: np.ndarray) -> bool:
    """Near a tie the model's own rule must decide. Several labels for a row do not add up to 1."""
    if probabilities.shape[1] < 2 or not np.allclose(probabilities.sum(axis=1), 1):
        return False
    ranked = np.sort(probabilities, axis=1)
    return bool((ranked[:, -1] - ranked[:, -2] > 1e-7).all())


def limit_threads(estimator: Any, threads: int) -> None:
    """The environment limits the libraries' own threads, but not those that a model was saved with."""
    for part in volley_features.inner_estimators(estimator):
        if getattr(part, "n_jobs", None) is None and not is_a(part, "lightgbm"):
            continue
        if is_a(part, "xgboost"):
            part.set_params(n_jobs=threads)
        else:
            part.n_jobs = threads


def arranger(estimator: Any) -> Callable[[pd.DataFrame], Any]:
    """Returns what gives the frame the form in which the model was trained."""
    first = steps_of(estimator)[0]
    names = volley_features.names_of(estimator)
    count = getattr(estimator, "n_features_in_", None)
    if names:
        # A column that the model drops is not sent, but still takes its place.
        return lambda frame: frame if len(frame.columns) == len(names) else frame.reindex(columns=names)
    if hasattr(first, "build_analyzer"):
        return only_column
    if is_a(first, "sklearn", "DictVectorizer"):
        return lambda frame: frame.to_dict("records")
    if count and is_of_a_library(first):
        return lambda frame: as_array(frame, count)
    return lambda frame: frame


def only_column(frame: pd.DataFrame) -> pd.Series:
    if len(frame.columns) != 1:
        raise Misfit(f"the model takes one column of text, and is given {len(frame.columns)}")
    return frame.iloc[:, 0]


def as_array(frame: pd.DataFrame, count: int) -> np.ndarray:
    if len(frame.columns) == 1 and count > 1 and frame.dtypes.iloc[0] == np.dtype(object):
        return np.stack(frame.iloc[:, 0].to_list())
    if len(frame.columns) != count:
        raise Misfit(f"the model takes {count} features, and is given {len(frame.columns)} columns")
    return frame.to_numpy()
