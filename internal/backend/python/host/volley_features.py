"""Finds the features that an estimator was trained on, and their types where it shows them.

That matters most for CSV: 007 is text or a number only by what the model has seen.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from volley_frames import Column

# The estimators of these modules take only numbers.
TAKE_NUMBERS = tuple(
    "sklearn." + module
    for module in """cluster decomposition discriminant_analysis ensemble._forest ensemble._gb ensemble._iforest
    impute._iterative impute._knn linear_model naive_bayes neighbors neural_network preprocessing._data
    preprocessing._discretization preprocessing._polynomial svm tree""".split()
)
PASS_THE_FRAME_ON = (
    "MultiOutputClassifier",
    "MultiOutputRegressor",
    "OneVsRestClassifier",
    "StackingClassifier",
    "StackingRegressor",
    "VotingClassifier",
    "VotingRegressor",
)


def is_a(estimator: Any, library: str, *classes: str) -> bool:
    """Goes by names, so that no library is imported. A subclass may do anything, and does not count."""
    own = type(estimator)
    return own.__module__.startswith(library) and (not classes or own.__name__ in classes)


def is_of_a_library(estimator: Any) -> bool:
    return any(is_a(estimator, library) for library in ("sklearn", "catboost", "lightgbm", "xgboost"))


def steps_of(estimator: Any) -> list[Any]:
    if not is_a(estimator, "sklearn", "Pipeline"):
        return [estimator]
    steps = [step for _, step in estimator.steps if step is not None and not isinstance(step, str)]
    return [inner for step in steps for inner in steps_of(step)]


def inner_estimators(estimator: Any) -> list[Any]:
    """Lists the steps of a pipeline, and those of its column transformers."""
    found = []
    for step in steps_of(estimator):
        found.append(step)
        for _, transformer, _ in getattr(step, "transformers_", []):
            found += inner_estimators(transformer)
    return found


def names_of(estimator: Any) -> list[str]:
    first = steps_of(estimator)[0]
    if is_a(first, "catboost"):
        names, unnamed = first.feature_names_, "{}"
    elif is_a(first, "lightgbm"):
        names, unnamed = getattr(first, "booster_", first).feature_name(), "Column_{}"
    else:
        names, unnamed = getattr(first, "feature_names_in_", getattr(estimator, "feature_names_in_", [])), ""
    are_made_up = all(name == unnamed.format(at) for at, name in enumerate(names))
    return [] if are_made_up else [str(name) for name in names]


def columns_of(estimator: Any) -> list[Column]:
    return inspect(steps_of(estimator), names_of(estimator))


def inspect(steps: list[Any], names: list[str]) -> list[Column]:
    """Follows the columns through the steps until one shows their types. It leaves out those that are dropped."""
    unknown = [Column(name) for name in names]
    if not steps or not names:
        return unknown
    step = steps[0]
    if is_a(step, "sklearn", "ColumnTransformer"):
        return of_transformers(step, names)
    if is_a(step, "sklearn", "SimpleImputer") and step.strategy not in ("mean", "median"):
        return inspect(steps[1:], names) if len(step.get_feature_names_out()) == len(names) else unknown
    if is_a(step, "sklearn", "SimpleImputer") or type(step).__module__.startswith(TAKE_NUMBERS):
        return [Column(name, "number") for name in names]
    if is_a(step, "sklearn", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
        return [of_categories(name, step.categories_[at]) for at, name in enumerate(names)]
    if is_a(step, "sklearn") and hasattr(step, "build_analyzer"):
        return [Column(name, "text") for name in names]
    if is_a(step, "sklearn", "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"):
        return of_histogram_boosting(step, names)
    if is_a(step, "catboost"):
        return of_catboost(step, names)
    if is_a(step, "xgboost"):
        return of_xgboost(step, names)
    if is_a(step, "lightgbm"):
        return of_lightgbm(step, names)
    if is_a(step, "sklearn", *PASS_THE_FRAME_ON) and not getattr(step, "passthrough", False):
        return merge([use for inner in step.estimators_ for use in inspect(steps_of(inner), names)], names)
    if is_a(step, "sklearn", "CalibratedClassifierCV"):
        return inspect(steps_of(step.calibrated_classifiers_[0].estimator), names)
    if is_a(step, "sklearn", "TransformedTargetRegressor"):
        return inspect(steps_of(step.regressor_), names)
    if is_a(step, "sklearn", "FixedThresholdClassifier", "FrozenEstimator", "TunedThresholdClassifierCV"):
        return inspect(steps_of(getattr(step, "estimator_", step.estimator)), names)
    return unknown


def of_transformers(step: Any, names: list[str]) -> list[Column]:
    uses = []
    for _, transformer, selection in step.transformers_:
        if not (isinstance(transformer, str) and transformer == "drop"):
            uses += inspect(steps_of(transformer), select(names, selection))
    return merge(uses, names)


def merge(uses: list[Column], names: list[str]) -> list[Column]:
    """Joins what several steps show of each column. Texts were texts for all, but a number may have been an integer."""
    by_name: dict[str, list[Column]] = {}
    for use in uses:
        by_name.setdefault(use.name, []).append(use)
    merged = []
    for name in names:
        alike = by_name.get(name, [])
        if len(alike) == 1:
            merged.append(alike[0])
        elif alike:
            kinds = {use.kind for use in alike}
            kind = "text" if "text" in kinds else kinds.pop() if len(kinds) == 1 else ""
            merged.append(Column(name, kind, is_encoded=all(use.is_encoded for use in alike)))
    return merged


def select(names: list[str], selection: Any) -> list[str]:
    """A selection is a name or a number, or a list, mask or slice of them."""
    series = pd.Series(names, index=names)
    items = [selection.start, selection.stop] if isinstance(selection, slice) else list(np.ravel(selection))
    are_names = any(isinstance(item, str) for item in items)
    chosen = selection if isinstance(selection, slice) else items
    return list(series.loc[chosen] if are_names else series.iloc[chosen])


def of_categories(name: str, categories: Any) -> Column:
    values = [value for value in np.asarray(categories).tolist() if not pd.isna(value)]
    types = {type(value) for value in values}
    if types == {str}:
        return Column(name, "text", is_encoded=True)
    if types == {bool}:
        # They were objects in training, as they had gaps or stood beside text.
        was_object = np.asarray(categories).dtype == object
        return Column(name, "boolean", (lambda series: series.astype(object)) if was_object else None)
    if types == {int} and max(map(abs, values)) > 2**53:
        return Column(name, "integer")
    return Column(name, "number" if types in ({int}, {float}) else "")


def of_histogram_boosting(step: Any, names: list[str]) -> list[Column]:
    if step.is_categorical_ is None or getattr(step, "_preprocessor", None) is None:
        return [Column(name, "number") for name in names]
    categories = iter(step._preprocessor.named_transformers_["encoder"].categories_)
    return [
        of_categories(name, next(categories)) if step.is_categorical_[at] else Column(name, "number")
        for at, name in enumerate(names)
    ]


def of_catboost(step: Any, names: list[str]) -> list[Column]:
    columns = [Column(name, "number") for name in names]
    for at in step.get_cat_feature_indices():
        columns[at] = Column(names[at], "", as_labels)
    for at in step.get_text_feature_indices():
        columns[at] = Column(names[at], "text")
    for at in step.get_embedding_feature_indices():
        columns[at] = Column(names[at], "json")
    return columns


def as_labels(series: pd.Series) -> pd.Series:
    """CatBoost takes a category as text or as an integer, and never as 3.0 or as a gap."""
    if series.isna().any():
        raise ValueError(
            f"column {series.name!r} has a null, and CatBoost takes none in a category; give it a fill value"
        )
    if series.dtype.kind == "f" and (series % 1 == 0).all():
        return series.astype("int64")
    return series


def of_xgboost(step: Any, names: list[str]) -> list[Column]:
    booster = step.get_booster()
    types = booster.feature_types or ["float"] * len(names)
    stored = categories_of_xgboost(booster) if "c" in types else {}
    return [
        as_category(name, stored[name]) if types[at] == "c" else Column(name, "number") for at, name in enumerate(names)
    ]


def categories_of_xgboost(booster: Any) -> dict[str, list[Any]]:
    import xgboost

    advice = 'save it with model.save_model("model.json"), and list its categories in the config'
    if not hasattr(booster, "get_categories"):
        raise ValueError(f"XGBoost before 3.1 goes by the codes of categories, and does not store them; {advice}")
    arrays = {name: a for name, a in booster.get_categories(export_to_arrow=True).to_arrow() or [] if a is not None}
    garbles = [int(part) for part in xgboost.__version__.split(".")[:2]] < [3, 4]
    for name, array in arrays.items():
        if garbles and array.type == "string" and not array.buffers()[2].to_pybytes().isascii():
            raise ValueError(
                f"XGBoost before 3.4 garbles categories that are not ASCII, as those of {name!r}; {advice}"
            )
    return {name: array.to_pylist() for name, array in arrays.items()}


def of_lightgbm(step: Any, names: list[str]) -> list[Column]:
    booster = getattr(step, "booster_", step)
    lists = booster.pandas_categorical or []
    places = booster.params.get("categorical_column", [])
    if not lists:
        return [Column(name, "number") for name in names]
    if len(places) != len(lists):
        # It does not say whose they are, so the columns have to come as categoricals.
        return [Column(name) for name in names]
    stored = dict(zip(sorted(places), lists))
    return [as_category(name, stored[at]) if at in stored else Column(name, "number") for at, name in enumerate(names)]


def as_category(name: str, categories: list[Any]) -> Column:
    """The libraries match a categorical's values with their own, whatever its codes."""
    are_integers = {type(value) for value in categories} == {int}
    kind = "integer" if are_integers else of_categories(name, np.array(categories, dtype=object)).kind

    def finish(series: pd.Series) -> pd.Series:
        unknown = [value for value in series.dropna().unique() if value not in categories]
        return series.astype(pd.CategoricalDtype(categories + unknown))

    return Column(name, kind, finish)
