"""Calls an MLflow model of any flavour, through its python_function."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
import volley_estimators
import volley_features
from volley_frames import Column
from volley_model import Model, Outputs, name_outputs

# For each type of a signature: the kind of column, and the type that MLflow insists on.
TYPES = {
    "boolean": ("boolean", None),
    "datetime": ("datetime", None),
    "double": ("number", "float64"),
    "float": ("number", "float32"),
    "integer": ("integer", "int32"),
    "long": ("integer", "int64"),
    "string": ("text", None),
}


def load(path: str, threads: int, notes: logging.Handler) -> Model:
    log = logging.getLogger("mlflow")
    handlers, log.handlers = log.handlers, [notes]
    loaded = mlflow.pyfunc.load_model(path)
    log.handlers = handlers

    schema = loaded.metadata.get_input_schema()
    raw = raw_model(loaded)
    inner = volley_estimators.wrap(raw, threads) if hasattr(raw, "get_params") else Model("", name_outputs)
    has_probabilities = inner.has_probabilities
    takes_tensors = bool(schema and schema.is_tensor_spec())
    method = loaded.metadata.flavors["python_function"].get("predict_fn", "predict")
    only_predicts = method == "predict" and not loaded.metadata.get_params_schema()

    def predict(frame: pd.DataFrame) -> Outputs:
        values = to_tensors(frame, schema) if takes_tensors else frame
        outputs = name_outputs(loaded.predict(values.copy() if has_probabilities else values))
        if has_probabilities:
            outputs["predict_proba"] = inner.predict(frame)["predict_proba"]
        return outputs

    flavours = ", ".join(loaded.metadata.flavors)
    model = Model(f"An MLflow model ({flavours})", predict, classes=inner.classes, is_regressor=inner.is_regressor)
    model.has_probabilities = has_probabilities
    model.predicts_class = inner.predicts_class and only_predicts
    if schema and schema.has_input_names():
        model.columns = [column_of(spec, inner) for spec in schema.inputs]
    elif inner.columns:
        # MLflow passes the frame on as it is, so it needs the columns that the model drops too.
        model.columns = [inner.column(name) for name in volley_features.names_of(raw)]
    if only_predicts and not takes_tensors:
        model.steps = inner.steps
    return model


def raw_model(loaded: Any) -> Any:
    try:
        return loaded.get_raw_model()
    except (AttributeError, NotImplementedError):
        return None


def column_of(spec: Any, inner: Model) -> Column:
    if isinstance(spec, mlflow.types.TensorSpec):
        return Column(str(spec.name), "json" if len(spec.shape) > 1 else "")
    kind, exact = TYPES.get(getattr(spec.type, "name", ""), ("json", None))
    finish = (lambda series: narrow(series, exact)) if exact else None
    return replace(inner.column(spec.name), kind=kind, finish=finish, optional=not spec.required, is_encoded=False)


def narrow(series: pd.Series, exact: str) -> pd.Series:
    """Leaves integers that do not fit, or that have a gap, for MLflow to refuse."""
    if exact.startswith("float"):
        return series.astype(exact)
    fits = series.dtype.kind in "iu" and (series.astype(exact) == series).all()
    return series.astype(exact) if fits else series


def to_tensors(frame: pd.DataFrame, schema: Any) -> Any:
    if schema.has_input_names():
        return {spec.name: to_tensor(frame[[spec.name]], spec) for spec in schema.inputs}
    return to_tensor(frame, schema.inputs[0])


def to_tensor(frame: pd.DataFrame, spec: Any) -> np.ndarray:
    values = np.array(frame.to_numpy().tolist(), dtype=spec.type)
    return values.reshape(len(frame), *spec.shape[1:])
