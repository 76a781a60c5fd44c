"""What all kinds of model have in common."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import volley_frames
from volley_frames import Column

Outputs = dict[str, Any]


class Misfit(Exception):
    """Says that the model and the settings do not fit, whatever the rows."""


class NotFast(Exception):
    """Says why some steps have to stay in Python."""


@dataclass
class Steps:
    """A model whose predict is finish(all[-1], front(frame))."""

    all: list[Any]
    front: Callable[[pd.DataFrame], Any]
    finish: Callable[[Any, Any], Outputs]
    why_not_front: str = ""


@dataclass
class Model:
    # What the model is, for people.
    title: str
    predict: Callable[[pd.DataFrame], Outputs]
    # It is empty if the model does not name its features.
    columns: list[Column] = field(default_factory=list)
    # These are the names of the outputs, if they are known before a call.
    outputs: list[str] = field(default_factory=list)
    classes: list[Any] | None = None
    has_probabilities: bool = False
    # This says that its prediction is one of the classes.
    predicts_class: bool = False
    is_regressor: bool = False
    # This says that it knows its features only by their order.
    goes_by_order: bool = False
    # The file that holds a function, and those that it has loaded.
    files: list[str] = field(default_factory=list)
    steps: Steps | None = None

    def describe(self) -> dict[str, Any]:
        return {
            "title": f"{self.title}, under pandas {pd.__version__} in {sys.executable}",
            "columns": [column.describe() for column in self.columns],
            "steps": [type(step).__name__ for step in self.steps.all] if self.steps else [],
            "outputs": self.outputs,
            "classes": [str(name) for name in self.classes or []],
            "class_kind": np.array(self.classes or []).dtype.kind,
            "has_probabilities": self.has_probabilities,
            "predicts_class": self.predicts_class,
            "is_regressor": self.is_regressor,
            "goes_by_order": self.goes_by_order,
            "files": self.files,
        }

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str) -> Column:
        return self.by_name.get(name) or Column(name)

    def frame_of(self, table: pa.Table) -> pd.DataFrame:
        return volley_frames.to_frame(volley_frames.cast(table, self.by_name), self.by_name)

    def run(self, table: pa.Table, function: Callable[[pd.DataFrame], Outputs]) -> pa.Table:
        """Gives the function a frame for each group of rows that pandas would read alike."""

        def run_group(rows: pa.Table) -> pa.Table:
            return volley_frames.to_table(function(volley_frames.to_frame(rows, self.by_name)), rows.num_rows)

        table = volley_frames.cast(table, self.by_name)
        groups = volley_frames.group_alike(table, self.by_name)
        if len(groups) == 1:
            return run_group(table)
        joined = pa.concat_tables([run_group(table.take(rows)) for rows in groups], promote_options="permissive")
        return joined.take(np.argsort(np.concatenate(groups)))


def name_outputs(answer: Any) -> Outputs:
    """Takes what a function or a predict method returns."""
    if hasattr(answer, "to_pandas"):
        answer = answer.to_pandas()
    if isinstance(answer, (pd.DataFrame, dict)):
        outputs = {str(name): values for name, values in answer.items()}
        if len(outputs) < len(answer.keys()):
            raise ValueError("the model returned two columns of one name")
        return outputs
    # A tuple could hold rows or columns.
    if answer is None or np.isscalar(answer) or isinstance(answer, tuple):
        raise TypeError(f"the model returned a {type(answer).__name__}, and not an array, a series or a frame")
    return {"prediction": answer}
