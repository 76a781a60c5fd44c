"""Calls a model that has scikit-learn's methods, as those of CatBoost, XGBoost and LightGBM do too."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import volley_boosters
import volley_features
from volley_features import is_a, is_of_a_library, steps_of
from volley_model import Misfit, Model, Outputs, Steps, name_outputs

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
    title = f"A {type(estimator).__name__}"
    estimator = getattr(estimator, "best_estimator_", estimator)
    if is_a(estimator, "xgboost", "Booster"):
        estimator = as_estimator(estimator)
    limit_threads(estimator, threads)
    *transformers, last = steps_of(estimator)
    classes = classes_of(estimator)
    has_probabilities = hasattr(estimator, "classes_") and hasattr(estimator, "predict_proba")
    options = {"thread_count": threads} if is_a(last, "catboost") else {}
    arrange = arranger(estimator)
    mend = mender(steps_of(estimator)[0])

    def front(frame: pd.DataFrame) -> Any:
        values = mend(arrange(frame)) if mend else arrange(frame)
        for transformer in transformers:
            values = transformer.transform(values)
        return values

    def finish(step: Any, values: Any) -> Outputs:
        if not has_probabilities:
            return name_outputs(step.predict(values, **options))
        probabilities = step.predict_proba(values, **options)
        if classes is None:
            return {"prediction": step.predict(values, **options), "predict_proba": for_each_label(probabilities)}
        if is_of_a_library(step) and is_a(step, "", *PREDICT_THE_LIKELIEST) and has_clear_winners(probabilities):
            prediction = np.asarray(step.classes_)[probabilities.argmax(axis=1)]
        else:
            prediction = step.predict(values, **options)
        return {"prediction": prediction, "predict_proba": probabilities}

    return Model(
        title,
        lambda frame: finish(last, front(frame)),
        columns=volley_features.columns_of(estimator),
        outputs=["prediction", "predict_proba"][: 1 + has_probabilities] if classes else [],
        classes=classes,
        has_probabilities=has_probabilities,
        predicts_class=classes is not None,
        goes_by_order=goes_by_order(estimator),
        is_regressor=any(base.__name__.endswith(("Regressor", "RegressorMixin")) for base in type(last).__mro__),
        steps=Steps([*transformers, last], front, finish, "it does not say which are categories" if mend else ""),
    )


def as_estimator(booster: Any) -> Any:
    """A Booster takes no frame. A regressor gives what it would, whatever its objective, and from all its trees."""
    import xgboost

    booster.set_attr(best_iteration=None)
    estimator = xgboost.XGBRegressor(enable_categorical=True)
    estimator._Booster = booster
    return estimator


def mender(first: Any) -> Callable[[Any], Any] | None:
    """Returns what has to look at a frame's values to give them the form of training."""
    if is_a(first, "catboost") and first.get_cat_feature_indices() and volley_features.names_of(first):
        return lambda frame: volley_boosters.respell(first, frame)
    if is_a(first, "lightgbm"):
        lists = volley_boosters.Lists(getattr(first, "booster_", first))
        return lists.apply if lists.sure_owners() is None else None
    return None


def for_each_label(probabilities: Any) -> Any:
    """Some models give a matrix for each label, of which yes or no need only the second column."""
    if not isinstance(probabilities, list):
        return probabilities
    if all(matrix.shape[1] == 2 for matrix in probabilities):
        return np.column_stack([matrix[:, 1] for matrix in probabilities])
    return [[matrix[row].tolist() for matrix in probabilities] for row in range(len(probabilities[0]))]


def classes_of(estimator: Any) -> list[Any] | None:
    """Returns None unless the model gives one class for each row."""
    classes = getattr(estimator, "classes_", None)
    if classes is None or len(classes) == 0 or np.ndim(classes[0]) > 0 or has_several_labels(steps_of(estimator)[-1]):
        return None
    return list(np.asarray(classes).tolist())


def has_several_labels(last: Any) -> bool:
    if is_a(last, "catboost"):
        return last.get_all_params().get("loss_function") in ("MultiLogloss", "MultiCrossEntropy")
    if is_a(last, "xgboost"):
        return int(json.loads(last.get_booster().save_config())["learner"]["learner_model_param"]["num_target"]) > 1
    kind = getattr(getattr(last, "_label_binarizer", None), "y_type_", "")
    return bool(getattr(last, "multilabel_", False)) or kind == "multilabel-indicator"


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


def goes_by_order(estimator: Any) -> bool:
    has_count = bool(getattr(estimator, "n_features_in_", None))
    return has_count and is_of_a_library(steps_of(estimator)[0]) and not volley_features.names_of(estimator)


def arranger(estimator: Any) -> Callable[[pd.DataFrame], Any]:
    """Returns what gives the frame the form in which the model was trained."""
    first = steps_of(estimator)[0]
    names = volley_features.names_of(estimator)
    if names:
        # A column that the model drops is not sent, but still takes its place.
        return lambda frame: frame if len(frame.columns) == len(names) else frame.reindex(columns=names)
    if hasattr(first, "build_analyzer"):
        return only_column
    if is_a(first, "sklearn", "DictVectorizer"):
        return lambda frame: frame.to_dict("records")
    if goes_by_order(estimator):
        return lambda frame: as_array(frame, estimator.n_features_in_)
    return lambda frame: frame


def only_column(frame: pd.DataFrame) -> pd.Series:
    if len(frame.columns) != 1:
        raise Misfit(f"the model takes one column of text, and is given {len(frame.columns)}; correct --features")
    return frame.iloc[:, 0]


def as_array(frame: pd.DataFrame, count: int) -> np.ndarray:
    if len(frame.columns) == 1 and count > 1 and frame.dtypes.iloc[0] == np.dtype(object):
        return np.stack(frame.iloc[:, 0].to_list())
    if len(frame.columns) != count:
        raise Misfit(f"the model takes {count} features, and is given {len(frame.columns)} columns; correct --features")
    return frame.to_numpy()
