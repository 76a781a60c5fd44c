"""Finds the features that an estimator was trained on, and their types where it shows them.

That matters most for CSV: 007 is text or a number only by what the model has seen.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import volley_boosters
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
        return of_transformers(step, names, steps[1:])
    if is_a(step, "sklearn", "SimpleImputer") and step.strategy not in ("mean", "median"):
        return of_imputer(step, names, steps[1:]) if len(step.get_feature_names_out()) == len(names) else unknown
    if is_a(step, "sklearn", "SimpleImputer") or takes_only_numbers(step):
        return [Column(name, "number") for name in names]
    if is_a(step, "sklearn", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
        takes_unknown = getattr(step, "handle_unknown", "") != "error"
        return [of_categories(name, step.categories_[at], takes_unknown) for at, name in enumerate(names)]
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
    return behind_unknown_step(names, steps[1:])


def behind_unknown_step(names: list[str], later: list[Any]) -> list[Column]:
    """The step may change anything. But a word that a later one knows is still no gap."""
    taken = names_of(later[0]) if later else []
    if later and not taken and getattr(later[0], "n_features_in_", None) == len(names):
        taken = names
    found = {column.name: column.categories for column in inspect(later, taken)}
    return [Column(name, categories=found.get(name, [])) for name in names]


def of_imputer(step: Any, names: list[str], later: list[Any]) -> list[Column]:
    columns = inspect(later, names)
    if not pd.isna(step.missing_values):
        return [replace(column, is_categorical=False, takes_gap=True) for column in columns]
    fills = dict(zip(names, step.statistics_))
    return [replace(c, takes_gap=c.takes_unknown or fills[c.name] in c.categories) for c in columns]


def of_transformers(step: Any, names: list[str], later: list[Any]) -> list[Column]:
    uses = []
    for _, transformer, selection in step.transformers_:
        if passes_through(transformer) and later and takes_only_numbers(later[0]):
            uses += [Column(name, "number") for name in select(names, selection)]
        elif passes_through(transformer):
            uses += behind_unknown_step(select(names, selection), later)
        elif not (isinstance(transformer, str) and transformer == "drop"):
            uses += inspect(steps_of(transformer), select(names, selection))
    return merge(uses, names)


def passes_through(transformer: Any) -> bool:
    if isinstance(transformer, str):
        return transformer == "passthrough"
    return is_a(transformer, "sklearn", "FunctionTransformer") and transformer.func is None


def takes_only_numbers(step: Any) -> bool:
    return type(step).__module__.startswith(TAKE_NUMBERS)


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
            strictest = min(alike, key=lambda use: (use.takes_unknown, not use.is_categorical, not use.categories))
            merged.append(replace(strictest, kind=kind, finish=None, is_encoded=all(use.is_encoded for use in alike)))
    return merged


def select(names: list[str], selection: Any) -> list[str]:
    """A selection is a name or a number, or a list, mask or slice of them."""
    series = pd.Series(names, index=names)
    items = [selection.start, selection.stop] if isinstance(selection, slice) else list(np.ravel(selection))
    are_names = any(isinstance(item, str) for item in items)
    chosen = selection if isinstance(selection, slice) else items
    return list(series.loc[chosen] if are_names else series.iloc[chosen])


def of_categories(name: str, categories: Any, takes_unknown: bool = True) -> Column:
    values = [value for value in np.asarray(categories).tolist() if not pd.isna(value)]
    takes_gap = takes_unknown or len(values) < len(categories)
    column = Column(name, categories=values, is_categorical=True, takes_unknown=takes_unknown, takes_gap=takes_gap)
    column.knows_none = any(value is None for value in categories)
    types = {type(value) for value in values}
    if types == {str}:
        return replace(column, kind="text", is_encoded=True)
    if types == {bool}:
        # They were objects in training, as they had gaps or stood beside text.
        was_object = np.asarray(categories).dtype == object
        return replace(column, kind="boolean", finish=(lambda series: series.astype(object)) if was_object else None)
    if types == {int} and max(map(abs, values)) > 2**53:
        return replace(column, kind="unsigned" if max(values) >= 2**63 else "integer")
    return replace(column, kind="number" if types in ({int}, {float}) else "")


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
        columns[at] = Column(names[at], "text", as_labels, categories=volley_boosters.known_gap_words(step, names, at))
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
        as_category(name, stored[name], takes_unknown=False) if types[at] == "c" else Column(name, "number")
        for at, name in enumerate(names)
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
    stored = volley_boosters.Lists(getattr(step, "booster_", step))
    owners = stored.sure_owners()
    if owners is None:
        words = list(dict.fromkeys(value for values in stored.lists for value in values if isinstance(value, str)))
        return [Column(name, categories=words) for name in names]
    lists = dict(zip(owners, stored.lists))
    return [as_category(name, lists[at]) if at in lists else Column(name, "number") for at, name in enumerate(names)]


def as_category(name: str, categories: list[Any], takes_unknown: bool = True) -> Column:
    column = of_categories(name, np.array(categories, dtype=object), takes_unknown)
    are_integers = {type(value) for value in categories} == {int}
    return replace(
        column,
        kind="integer" if are_integers else column.kind,
        finish=lambda series: volley_boosters.as_categorical(series, categories),
        takes_gap=True,
    )
