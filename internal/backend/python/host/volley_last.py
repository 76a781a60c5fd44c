"""Writes out a model's last step for the worker's own engine, with rows to try that on."""

from __future__ import annotations

import copy
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import volley_features
from volley_features import is_a
from volley_model import NotFast

MAX_NODES = 20_000_000
TRIAL_ROWS, TRIAL_VALUES = 2048, 2_000_000
HISTOGRAM_BOOSTING = ("HistGradientBoostingClassifier", "HistGradientBoostingRegressor")
SINGLE_TREES = ("DecisionTreeClassifier", "DecisionTreeRegressor", "ExtraTreeClassifier", "ExtraTreeRegressor")
FORESTS = ("ExtraTreesClassifier", "ExtraTreesRegressor", "RandomForestClassifier", "RandomForestRegressor")


@dataclass
class Export:
    # xgboost, lightgbm, trees or linear.
    kind: str
    width: int
    parts: list[bytes]
    settings: dict[str, Any] = field(default_factory=dict)
    # These have the feature and the threshold of each split, and how many codes a categorical feature has.
    features: Any = ()
    thresholds: Any = ()
    codes: dict[int, int] = field(default_factory=dict)


def export(last: Any) -> Export:
    if is_a(last, "xgboost", "XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor", "XGBRanker"):
        return of_xgboost(last)
    if is_a(last, "lightgbm"):
        return of_lightgbm(getattr(last, "booster_", last).model_to_string())
    if is_a(last, "sklearn", *HISTOGRAM_BOOSTING):
        return of_lightgbm(as_lightgbm(last))
    if is_a(last, "sklearn", *SINGLE_TREES, *FORESTS):
        trees = getattr(last, "estimators_", [last])
        values = [leaf_values(tree) for tree in trees]
        return of_trees(trees, values, np.zeros(values[0].shape[1]), len(trees))
    if is_a(last, "sklearn", "GradientBoostingClassifier", "GradientBoostingRegressor"):
        trees = list(last.estimators_.ravel())
        base = last._raw_predict_init(np.zeros((1, last.n_features_in_)))[0]
        return of_trees(trees, [last.learning_rate * leaf_values(tree) for tree in trees], base, 1)
    if is_a(last, "sklearn", "AdaBoostClassifier") and is_a(last.estimator_, "sklearn", *SINGLE_TREES):
        return of_adaboost(last)
    if is_a(last, "sklearn.linear_model") or is_a(last, "sklearn", "LinearSVC", "LinearSVR"):
        return of_linear(last)
    raise NotFast("Volley's engine does not know this kind of step")


def of_xgboost(last: Any) -> Export:
    booster = last.get_booster()
    if hasattr(last, "best_iteration"):
        booster = booster[: last.best_iteration + 1]
    # The estimator gives probabilities under both.
    text = bytes(booster.save_raw("json")).replace(b'"multi:softmax"', b'"multi:softprob"')
    missing = None if pd.isna(last.missing) else float(last.missing)
    made = Export("xgboost", booster.num_features(), [text], {"missing": missing}, [], [])
    ensemble = json.loads(text)["learner"]["gradient_booster"]
    for tree in ensemble.get("gbtree", ensemble)["model"].get("trees", []):
        splits = np.array(tree["left_children"]) >= 0
        made.features += np.array(tree["split_indices"])[splits].tolist()
        made.thresholds += np.array(tree["split_conditions"], np.float32)[splits].tolist()
        for node, start, size in zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"]):
            feature = tree["split_indices"][node]
            made.codes[feature] = max(made.codes.get(feature, 0), max(tree["categories"][start : start + size]) + 1)
    return made


def of_lightgbm(text: str) -> Export:
    def words(key: str) -> list[str]:
        return [word for line in lines if line.startswith(key + "=") for word in line[len(key) + 1 :].split()]

    # The lists of categories are the host's to apply.
    text = text.partition("\nend of trees")[0] + "\nend of trees\npandas_categorical:null\n"
    lines = text.splitlines()
    infos = words("feature_infos")
    made = Export("lightgbm", len(infos), [text.encode()])
    made.features = np.array(words("split_feature"), int)
    made.thresholds = np.array(words("threshold"), float)
    for feature, info in enumerate(infos):
        if info != "none" and not info.startswith("["):
            made.codes[feature] = max(map(int, info.split(":"))) + 1
    return made


def as_lightgbm(last: Any) -> str:
    """Histogram boosting splits as LightGBM does, so it is written in that format."""
    bins = last._bin_mapper
    counts = [len(known) if bins.is_categorical_[at] else 0 for at, known in enumerate(bins.bin_thresholds_)]
    lines = [
        "tree",
        f"num_tree_per_iteration={last.n_trees_per_iteration_}",
        f"max_feature_idx={len(counts) - 1}",
        "feature_names=" + " ".join(f"Column_{at}" for at in range(len(counts))),
        "feature_infos=" + " ".join(f"0:{count - 1}" if count else "none" for count in counts),
    ]
    for base in np.ravel(last._baseline_prediction).tolist():
        lines += ["Tree=", "num_leaves=1", "num_cat=0", f"leaf_value={base}"]
    for trees in last._predictors:
        for tree in trees:
            fields = as_lightgbm_tree(tree, counts)
            lines += ["Tree=", *(f"{key}={' '.join(map(str, values))}" for key, values in fields.items())]
    return "\n".join(lines)


def as_lightgbm_tree(tree: Any, counts: list[int]) -> dict[str, list[Any]]:
    is_leaf = tree.nodes["is_leaf"].astype(bool)
    splits, leaves = tree.nodes[~is_leaf], tree.nodes[is_leaf]
    numbers = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1)
    left, right = numbers[splits["left"]], numbers[splits["right"]]
    thresholds = splits["num_threshold"].copy()
    sets: list[Any] = []
    for at in np.flatnonzero(splits["is_categorical"]):
        bits = tree.raw_left_cat_bitsets[splits["bitset_idx"][at]]
        if splits["missing_go_to_left"][at]:
            # LightGBM sends a missing value away from the set.
            bits = ~bits & np.packbits(np.arange(256) < counts[splits["feature_idx"][at]], bitorder="little").view("u4")
            left[at], right[at] = right[at], left[at]
        thresholds[at] = len(sets)
        sets.append(bits.tolist())
    nan_is_missing = 8
    return {
        "num_leaves": [len(leaves)],
        "num_cat": [len(sets)],
        "split_feature": splits["feature_idx"].tolist(),
        "threshold": thresholds.tolist(),
        "decision_type": (splits["is_categorical"] + 2 * splits["missing_go_to_left"] + nan_is_missing).tolist(),
        "left_child": left.tolist(),
        "right_child": right.tolist(),
        "leaf_value": leaves["value"].tolist(),
        "leaf_count": leaves["count"].tolist(),
        "internal_count": splits["count"].tolist(),
        "cat_boundaries": [8 * at for at in range(len(sets) + 1)],
        "cat_threshold": [word for bits in sets for word in bits],
    }


def leaf_values(tree: Any) -> np.ndarray:
    values: np.ndarray = tree.tree_.value.reshape(tree.tree_.node_count, -1)
    sums = values.sum(axis=1, keepdims=True)
    holds_counts = hasattr(tree, "classes_") and not np.allclose(sums, 1)
    return values / sums if holds_counts else values


def of_adaboost(last: Any) -> Export:
    classes = last.n_classes_
    values = []
    for tree, weight in zip(last.estimators_, last.estimator_weights_):
        is_chosen = leaf_values(tree).argmax(axis=1)[:, None] == np.arange(classes)
        values.append(np.where(is_chosen, weight, -weight / (classes - 1)))
    return of_trees(last.estimators_, values, np.zeros(classes), last.estimator_weights_.sum() * (classes - 1))


def of_trees(estimators: list[Any], values: list[np.ndarray], base: np.ndarray, divisor: float) -> Export:
    trees = [estimator.tree_ for estimator in estimators]
    sizes = [int(tree.node_count) for tree in trees]
    if sum(sizes) > MAX_NODES:
        raise NotFast(f"it has {sum(sizes):,} nodes, and Volley's engine takes {MAX_NODES:,}")

    def joined(name: str, dtype: Any) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees]).astype(dtype)

    features, thresholds = joined("feature", np.int32), joined("threshold", np.float64)
    # scikit-learn asks "at most this double", and the engine "below this float".
    narrow = thresholds.astype(np.float32)
    limits = np.where(narrow > thresholds, narrow, np.nextafter(narrow, np.float32(np.inf)))
    arrays = [joined("children_left", np.int32), joined("children_right", np.int32), features, limits]
    arrays += [joined("missing_go_to_left", bool), joined("weighted_n_node_samples", float), np.concatenate(values)]
    settings = {"sizes": sizes, "base": base.tolist(), "divisor": float(divisor)}
    parts = [array.tobytes() for array in arrays]
    return Export("trees", estimators[0].n_features_in_, parts, settings, features, thresholds)


def of_linear(last: Any) -> Export:
    weights = last.coef_.toarray() if hasattr(last.coef_, "toarray") else last.coef_
    weights = np.asarray(weights, float).reshape(-1, last.n_features_in_)
    base = np.broadcast_to(np.asarray(last.intercept_, float), len(weights))
    return Export("linear", last.n_features_in_, [weights.T.tobytes()], {"base": base.tolist()})


def trial_rows(made: Export, random: np.random.Generator) -> np.ndarray:
    """Each value is on a threshold or next to it, or is the code of a category."""
    rows = int(np.clip(TRIAL_VALUES // made.width, 8, TRIAL_ROWS))
    matrix = random.normal(size=(rows, made.width))
    for feature, group in pd.Series(made.thresholds, dtype=float).groupby(np.asarray(made.features)):
        on = group[group.abs() < 1e38].unique()
        near = [
            np.nextafter(on.astype(dtype), dtype(side * np.inf))
            for dtype in (np.float32, np.float64)
            for side in (-1, 1)
        ]
        values = np.concatenate([on, *near])
        # The worker leaves what is all but zero to Python.
        matrix[:, feature] = spread(np.append(values[np.abs(values) > 1e-30], 0), rows, random)
    for feature, count in made.codes.items():
        matrix[:, feature] = spread(np.arange(count), rows, random)
    return matrix


def spread(values: np.ndarray, rows: int, random: np.random.Generator) -> np.ndarray:
    """Takes each value about as often."""
    return values[random.permutation(np.resize(random.permutation(len(values)), rows))]


def taking_matrices(last: Any) -> Any:
    """Histogram boosting encodes its categories itself, which to_matrix has then done already."""
    if not is_a(last, "sklearn", *HISTOGRAM_BOOSTING):
        return last
    bare = copy.copy(last)
    bare._preprocess_X = lambda values, reset: values
    return bare


def to_matrix(last: Any, values: Any) -> Any:
    """Takes what the last step is given, and returns the numbers that its splits or weights see."""
    if is_a(last, "sklearn", *HISTOGRAM_BOOSTING):
        return last._preprocess_X(values, reset=False)
    if isinstance(values, pd.DataFrame):
        return frame_to_matrix(last, values)
    if hasattr(values, "tocsr"):
        return values.tocsr()
    values = np.asarray(values)
    return values.astype(np.float32 if is_a(last, "lightgbm") and values.dtype != float else float, copy=False)


def frame_to_matrix(last: Any, frame: pd.DataFrame) -> np.ndarray:
    names = volley_features.names_of(last)
    if names and not is_a(last, "lightgbm") and names != list(map(str, frame.columns)):
        raise NotFast("its columns are not those of training")
    categoricals = [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    lists = []
    if is_a(last, "lightgbm"):
        lists = list(zip(categoricals, getattr(last, "booster_", last).pandas_categorical or [], strict=True))
    elif is_a(last, "xgboost") and categoricals:
        stored = volley_features.categories_of_xgboost(last.get_booster())
        lists = [(name, stored[name]) for name in categoricals]
    frame = frame.copy(deep=False)
    for name, known in lists:
        codes = frame[name].cat.set_categories(known).cat.codes
        if is_a(last, "xgboost") and (codes < 0).sum() > frame[name].isna().sum():
            raise NotFast("XGBoost takes no unknown category")
        frame[name] = codes.where(codes >= 0)
    return np.asarray(frame.to_numpy(float, na_value=np.nan))
