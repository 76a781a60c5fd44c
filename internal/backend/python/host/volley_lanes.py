"""Follows each column through a Pipeline's steps, to the features of the last."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import volley_features
from volley_features import is_a, passes_through, steps_of
from volley_last import HISTOGRAM_BOOSTING

Operation = tuple[str, float]
ROUND: Operation = ("round", 0)
NUMPY_OPERATIONS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "at least": np.maximum,
    "at most": np.minimum,
}


@dataclass(frozen=True)
class Lane:
    """One column between two steps."""

    # The input column that it comes from, or else its name after the step that has mixed several.
    owner: str
    dtype: np.dtype = np.dtype(float)
    operations: tuple[Operation, ...] = ()
    # These are set from an encoder on. The lane's values are then looked up, and not computed.
    categories: tuple[Any, ...] | None = None


class Follower:
    def __init__(self) -> None:
        # The reason that the steps need Python, if they do.
        self.why = ""

    def follow_all(self, steps: list[Any], lanes: list[Lane]) -> list[Lane]:
        """Takes all steps of a model, and returns the lanes that the last one sees."""
        *transformers, last = steps
        lanes = self.follow_steps(transformers, lanes, taken_by(last))
        if is_a(last, "sklearn", *HISTOGRAM_BOOSTING) and getattr(last, "_preprocessor", None):
            columns = volley_features.of_histogram_boosting(last, numbered(len(lanes)))
            lanes = [self.encode(lane, column.categories) for lane, column in zip(lanes, columns)]
            return [lanes[at] for at in np.argsort(~last.is_categorical_, kind="stable")]
        if is_a(last, "lightgbm") or is_a(last, "xgboost"):
            columns = volley_features.inspect([last], volley_features.names_of(last) or numbered(len(lanes)))
            return [self.encode(lane, c.categories) if c.is_categorical else lane for lane, c in zip(lanes, columns)]
        return lanes

    def follow_steps(self, steps: list[Any], lanes: list[Lane], names: list[str]) -> list[Lane]:
        """names are those of the last step's outputs."""
        for at, step in enumerate(steps):
            known = self.follow(step, lanes)
            if known is None:
                self.why = self.why or f"Volley does not know what this {type(step).__name__} does"
                known = by_names(step, lanes, taken_by(steps[at + 1]) if at + 1 < len(steps) else names)
            lanes = known
        return lanes

    def follow(self, step: Any, lanes: list[Lane]) -> list[Lane] | None:
        if passes_through(step):
            return lanes
        if len(lanes) != getattr(step, "n_features_in_", None):
            return None
        if is_a(step, "sklearn", "ColumnTransformer"):
            return self.follow_branches(step, lanes)
        if is_a(step, "sklearn.feature_selection"):
            return [lanes[at] for at in step.get_support(indices=True)]
        if is_a(step, "sklearn", "SimpleImputer") and is_nan(step.missing_values):
            return impute(step, lanes)
        if is_a(step, "sklearn", "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"):
            return scale(step, lanes)
        if is_a(step, "sklearn", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
            each = len(step.get_feature_names_out()) // len(lanes)
            widths = getattr(step, "_n_features_outs", [each] * len(lanes))
            dtype = np.dtype(getattr(step, "dtype", float))
            encoded = [self.encode(lane, known.tolist()) for lane, known in zip(lanes, step.categories_)]
            return [replace(lane, dtype=dtype) for lane, width in zip(encoded, widths) for _ in range(width)]
        return None

    def follow_branches(self, step: Any, lanes: list[Lane]) -> list[Lane]:
        if step.transformer_weights:
            self.why = self.why or "its ColumnTransformer has weights"
        names = volley_features.names_of(step) or numbered(len(lanes))
        lane_of = dict(zip(names, lanes))
        joined = []
        for name, transformer, selection in step.transformers_:
            place = step.output_indices_[name]
            outputs = [f"{name}_{at}" for at in range(place.stop - place.start)]
            if outputs:
                chosen = [lane_of[column] for column in volley_features.select(names, selection)]
                joined += self.follow_steps(steps_of(transformer), chosen, outputs)
        return joined

    def encode(self, lane: Lane, categories: list[Any]) -> Lane:
        if not categories or lane.categories is not None:
            return lane
        if any(name not in ("fill", "round") for name, _ in lane.operations):
            self.why = self.why or f"column {lane.owner!r} is computed before it is encoded"
        return replace(lane, categories=tuple(categories))


def numbered(count: int) -> list[str]:
    return [f"f{at}" for at in range(count)]


def is_nan(value: Any) -> bool:
    return isinstance(value, float) and bool(np.isnan(value))


def taken_by(step: Any) -> list[str]:
    count = step.num_feature() if is_a(step, "lightgbm", "Booster") else getattr(step, "n_features_in_", 0)
    return volley_features.names_of(step) or numbered(count)


def by_names(step: Any, lanes: list[Lane], outputs: list[str]) -> list[Lane]:
    """Finds the owners behind a step that Volley does not know. An output with a name of its own has none."""
    owners = {lane.owner for lane in lanes}
    if len(owners) == 1:
        return [Lane(lanes[0].owner)] * max(1, len(outputs))
    is_one_to_one = any(base.__name__ == "OneToOneFeatureMixin" for base in type(step).__mro__)
    if is_one_to_one or isinstance(getattr(step, "func", None), np.ufunc):
        return [Lane(lane.owner) for lane in lanes]
    inputs = volley_features.names_of(step) or [lane.owner for lane in lanes]
    owner_of = {name: lane.owner for name, lane in zip(inputs, lanes)}
    return [Lane(owner_of.get(name, name)) for name in outputs] or lanes


def working_type(lanes: list[Lane]) -> np.dtype:
    """scikit-learn computes in 32 bits if all of a step's columns fit them."""
    fits = np.result_type(*{lane.dtype for lane in lanes}) == np.float32
    return np.dtype(np.float32 if fits else float)


def extend(lane: Lane, operations: list[Operation], dtype: np.dtype) -> Lane:
    if dtype == np.float32:
        operations = [part for operation in operations for part in (operation, ROUND)]
    return replace(lane, dtype=dtype, operations=(*lane.operations, *operations))


def impute(step: Any, lanes: list[Lane]) -> list[Lane]:
    dtype = working_type(lanes)
    filled = []
    for lane, fill in zip(lanes, step.statistics_):
        if isinstance(fill, str):
            # Only an encoder can go on with it.
            filled.append(replace(lane, dtype=np.dtype(object)))
        elif not is_nan(fill):
            typed = np.asarray(fill).astype(getattr(step, "_fill_dtype", float))
            filled.append(extend(lane, [("fill", float(typed))], dtype))
    if not step.add_indicator:
        return filled
    return filled + [extend(lanes[at], [("is missing", 0)], dtype) for at in step.indicator_.features_]


def scale(step: Any, lanes: list[Lane]) -> list[Lane] | None:
    """Returns None unless plain arithmetic gives exactly what the step does."""
    dtype = working_type(lanes)
    rows = (np.random.default_rng(0).normal(size=(64, len(lanes))) * np.logspace(-3, 9, 64)[:, None]).astype(dtype)
    wanted = np.asarray(step.transform(rows.copy()))
    # Some versions round their constants for rows of 32 bits.
    for constant_type in np.dtype(float), dtype:
        arithmetic = [(name, np.broadcast_to(values, len(lanes)).astype(constant_type)) for name, values in terms(step)]
        computed = rows
        for name, constants in arithmetic:
            computed = NUMPY_OPERATIONS[name](computed, constants).astype(dtype)
        if np.array_equal(computed, wanted):
            return [
                extend(lane, [(name, float(constants[at])) for name, constants in arithmetic], dtype)
                for at, lane in enumerate(lanes)
            ]
    return None


def terms(scaler: Any) -> list[tuple[str, Any]]:
    if is_a(scaler, "sklearn", "MinMaxScaler"):
        found = [("multiply", scaler.scale_), ("add", scaler.min_)]
    else:
        center = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
        found = [("subtract", center), ("divide", scaler.scale_)]
    if getattr(scaler, "clip", False):
        found += zip(("at least", "at most"), getattr(scaler, "feature_range", (-1, 1)))
    return [(name, constants) for name, constants in found if constants is not None]
