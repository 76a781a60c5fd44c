"""What all kinds of model have in common."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import volley_frames
from volley_frames import Column

Outputs = dict[str, Any]


class Misfit(Exception):
    """Says that the model and the settings do not fit, whatever the rows."""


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
    is_regressor: bool = False
    # The file that holds a function.
    source: str = ""

    def describe(self) -> dict[str, Any]:
        return {
            "title": f"{self.title}, under pandas {pd.__version__} in {sys.executable}",
            "columns": [{"name": c.name, "kind": c.kind, "optional": c.optional} for c in self.columns],
            "outputs": self.outputs,
            "classes": [str(name) for name in self.classes or []],
            "class_kind": np.array(self.classes or []).dtype.kind,
            "has_probabilities": self.has_probabilities,
            "is_regressor": self.is_regressor,
            "source": self.source,
        }

    def score(self, table: pa.Table) -> pa.Table:
        by_name = {column.name: column for column in self.columns}
        table = volley_frames.cast(table, by_name)
        groups = volley_frames.group_by_gaps(table)
        if len(groups) == 1:
            return self.score_group(table, by_name)
        scored = [self.score_group(table.take(rows), by_name) for rows in groups]
        joined = pa.concat_tables(scored, promote_options="permissive")
        return joined.take(np.argsort(np.concatenate(groups)))

    def score_group(self, table: pa.Table, by_name: dict[str, Column]) -> pa.Table:
        outputs = self.predict(volley_frames.to_frame(table, by_name))
        return volley_frames.to_table(outputs, table.num_rows)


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
