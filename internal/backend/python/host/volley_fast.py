"""Tells the worker how to score a model without Python, and what Python makes of rows that try that out."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import volley_frames
import volley_last
from volley_boosters import UNSEEN
from volley_features import names_of
from volley_lanes import ROUND, Follower, Lane, is_nan, taken_by
from volley_model import Model, NotFast, Outputs, Steps

Answer = tuple[dict[str, Any], list[Any]]

# A wider matrix travels without its zeros.
MAX_DENSE_WIDTH = 64
MIXED_ROWS, VALUES_AT_ONCE = 256, 4_000_000


def export_last(model: Model, steps: Steps) -> Answer:
    """The parts are the trial's matrix, its outputs and the classes, and then the step's own."""
    last = steps.all[-1]
    made = volley_last.export(last)
    random = np.random.default_rng(0)
    matrix = volley_last.trial_rows(made, random)
    with_gaps = np.where(random.random(matrix.shape) < 0.1, np.nan, matrix)
    bare = volley_last.taking_matrices(last)
    try:
        outputs, matrix, takes_gaps = steps.finish(bare, with_gaps), with_gaps, True
    except ValueError:
        outputs, takes_gaps = steps.finish(bare, matrix), False
    tables = [
        pa.table(as_columns(matrix)),
        volley_frames.to_table(outputs, len(matrix)),
        pa.table({"prediction": volley_frames.to_array(np.asarray(getattr(last, "classes_", [])))}),
    ]
    header = {"kind": made.kind, "width": made.width, "takes_gaps": takes_gaps, **made.settings}
    header |= owners_of(steps, {column.name for column in model.columns}, made.width)
    return {"last": header}, [*map(volley_frames.write, tables), *made.parts]


def owners_of(steps: Steps, taken: set[str], width: int) -> dict[str, Any]:
    """Lists the input columns, and then the features that several of them make together."""
    inputs = taken_by(steps.all[0]) or ["f0"]
    owners = [lane.owner for lane in Follower().follow_all(steps.all, [Lane(name) for name in inputs])]
    if len(owners) != width:
        owners = taken_by(steps.all[-1])
    used = set(owners)
    names = list(dict.fromkeys([name for name in inputs if name in used or name in taken] + owners))
    place_of = {name: at for at, name in enumerate(names)}
    return {"owners": names, "owner_of": [place_of[owner] for owner in owners], "is_named": bool(taken)}


def transform(steps: Steps, frame: pd.DataFrame) -> Outputs:
    """Gives nulls for rows that only the last step itself can make sense of."""
    values = steps.front(frame)
    try:
        return as_columns(volley_last.to_matrix(steps.all[-1], values), len(taken_by(steps.all[-1])))
    except (NotFast, KeyError, TypeError, ValueError):
        return {"values": pa.nulls(len(frame), pa.list_(pa.float64()))}


def as_columns(matrix: Any, width: int | None = None) -> Outputs:
    """The features of a row's values are "stored" where the last step is given a sparse matrix."""
    if matrix.ndim != 2 or width not in (None, matrix.shape[1]):
        raise NotFast("its matrix has another shape than in training")

    def lists(starts: np.ndarray, items: np.ndarray, dtype: Any) -> pa.Array:
        return pa.ListArray.from_arrays(starts.astype(np.int32), items.astype(dtype, copy=False))

    if hasattr(matrix, "indptr"):
        matrix.sum_duplicates()
        return {
            "values": lists(matrix.indptr, matrix.data, float),
            "stored": lists(matrix.indptr, matrix.indices, "i4"),
        }
    if matrix.shape[1] <= MAX_DENSE_WIDTH:
        return {"values": lists(np.arange(len(matrix) + 1) * matrix.shape[1], matrix.ravel(), float)}
    rows, features = np.nonzero(matrix != 0)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return {"values": lists(starts, matrix[rows, features], float), "nonzero": lists(starts, features, "i4")}


def plan_front(model: Model, steps: Steps, schema: pa.Schema) -> Answer:
    """Plans for columns of these types. The parts are made-up rows, and the matrix that Python makes of them."""
    if steps.why_not_front:
        raise NotFast(steps.why_not_front)
    schema = schema if schema.names else usual_schema(model, steps)
    lanes = follow(model, steps, schema)
    categories = {lane.owner: list(lane.categories) for lane in lanes if lane.categories is not None}
    numbers = []
    looked_up: dict[str, list[int]] = {}
    for feature, lane in enumerate(lanes):
        if lane.categories is None and not is_text(schema.field(lane.owner)):
            operations = [{"name": name, "operand": operand} for name, operand in lane.operations]
            numbers.append({"column": schema.names.index(lane.owner), "feature": feature, "operations": operations})
        else:
            looked_up.setdefault(lane.owner, []).append(feature)

    table = made_up_rows(model, schema, categories)
    try:
        matrix = transform_all(model, steps, table, len(lanes))
    except ValueError:
        # An encoder refuses this kind of gap.
        table = table.slice(0, len(table) - 1)
        matrix = transform_all(model, steps, table, len(lanes))
    tables = [
        {"column": schema.names.index(name), "features": features, "starts_unseen": takes_unseen(model, schema, name)}
        for name, features in looked_up.items()
    ]
    header = {"numbers": numbers, "tables": tables}
    return {"front": header}, [volley_frames.write(table), volley_frames.write(matrix)]


def transform_all(model: Model, steps: Steps, table: pa.Table, width: int) -> pa.Table:
    at_once = max(1, VALUES_AT_ONCE // width)
    slices = [table.slice(at, at_once) for at in range(0, len(table), at_once)]
    pieces = [model.run(rows, lambda frame: transform(steps, frame)) for rows in slices]
    return pa.concat_tables(pieces, promote_options="permissive")


def usual_schema(model: Model, steps: Steps) -> pa.Schema:
    """That of a CSV file."""
    types = {"text": pa.string(), "integer": pa.int64(), "boolean": pa.bool_()}
    columns = model.columns or [volley_frames.Column(name) for name in taken_by(steps.all[0])]
    hints = {"text": {"volley.nulls": "nan"}}
    return pa.schema(pa.field(c.name, types.get(c.kind, pa.float64()), metadata=hints.get(c.kind)) for c in columns)


def follow(model: Model, steps: Steps, schema: pa.Schema) -> list[Lane]:
    dtypes = model.frame_of(schema.empty_table()).dtypes
    lanes = []
    for name in names_of(steps.all[0]) or schema.names:
        dtype = dtypes.get(name, np.dtype(float))
        dtype = dtype if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else np.dtype(object)
        lanes.append(Lane(name, dtype, (ROUND,) if dtype == np.float32 else ()))
    follower = Follower()
    lanes = follower.follow_all(steps.all, lanes)
    if follower.why or len(lanes) != len(taken_by(steps.all[-1])):
        raise NotFast(follower.why or "it is given other columns than one for each feature")
    return lanes


def plain_type(field: pa.Field) -> pa.DataType:
    return field.type.value_type if pa.types.is_dictionary(field.type) else field.type


def is_text(field: pa.Field) -> bool:
    return bool(pa.types.is_string(plain_type(field)))


def takes_unseen(model: Model, schema: pa.Schema, name: str) -> bool:
    return model.column(name).takes_unknown and not pa.types.is_boolean(schema.field(name).type)


def made_up_rows(model: Model, schema: pa.Schema, categories: dict[str, list[Any]]) -> pa.Table:
    """They have every category, after a value that is none. The last has a gap wherever the worker is to take one."""
    random = np.random.default_rng(0)
    rows = MIXED_ROWS + max(map(len, categories.values()), default=0)
    columns = []
    for field in schema:
        if field.name in categories:
            values = listed(field, categories[field.name], takes_unseen(model, schema, field.name))
            values += [values[at] for at in random.integers(len(values), size=rows - len(values))]
            takes_gap = model.column(field.name).takes_gap
        else:
            values = made_up_numbers(field, rows, random)
            takes_gap = not volley_frames.is_narrow(field.type)
        if takes_gap:
            values[-1] = None
        array = pa.array(values).cast(plain_type(field), safe=not pa.types.is_decimal(field.type))
        columns.append(array.dictionary_encode().cast(field.type) if pa.types.is_dictionary(field.type) else array)
    return pa.table(columns, schema=schema)


def listed(field: pa.Field, categories: list[Any], with_unseen: bool) -> list[Any]:
    known = [value for value in categories if value is not None and not is_nan(value)]
    if is_text(field) and known and all(isinstance(value, str) for value in known):
        return [UNSEEN] * with_unseen + known
    if not is_text(field) and known and all(isinstance(value, (int, float)) and abs(value) < 2**53 for value in known):
        return [min(set(range(len(known) + 1)) - set(known))] * with_unseen + known
    raise NotFast(f"the categories of column {field.name!r} are not plain values of its type, {field.type}")


def made_up_numbers(field: pa.Field, rows: int, random: np.random.Generator) -> list[Any]:
    if pa.types.is_floating(field.type):
        values = random.normal(size=rows) * 10.0 ** random.integers(-3, 7, rows) * (random.random(rows) < 0.9)
    elif pa.types.is_boolean(field.type):
        values = random.random(rows) < 0.5
    elif pa.types.is_integer(field.type):
        values = random.integers(100, size=rows)
    elif pa.types.is_decimal(field.type):
        values = random.random(rows) * 0.9
    else:
        raise NotFast(f"column {field.name!r} is {field.type}, and no encoder takes it")
    return list(values.tolist())
