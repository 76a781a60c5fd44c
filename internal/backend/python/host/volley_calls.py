"""Does what the worker asks of a loaded model."""

from __future__ import annotations

import warnings
from typing import Any

import pyarrow as pa
import volley_fast
import volley_frames
from volley_fast import Answer
from volley_model import Model, NotFast, Steps
from volley_trial import Trial


class Calls:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.trials = {"score": Trial(self.score), "transform": Trial(self.transform)}

    def answer(self, request: dict[str, Any], columns: list[bytes]) -> Answer:
        table = volley_frames.read(columns)
        if request["do"] not in self.trials:
            return self.plan(request["do"], table.schema)
        trial = self.trials[request["do"]]
        answers = trial.score(table)
        if request["with_trial"]:
            trial.check(table, answers)
        return {}, [volley_frames.write(answers)]

    def score(self, table: pa.Table) -> pa.Table:
        return self.model.run(table, self.model.predict)

    def transform(self, table: pa.Table) -> pa.Table:
        return self.model.run(table, lambda frame: volley_fast.transform(self.steps(), frame))

    def steps(self) -> Steps:
        if not self.model.steps:
            raise NotFast("it is not made of steps")
        return self.model.steps

    def plan(self, what: str, schema: pa.Schema) -> Answer:
        """Whatever goes wrong here only leaves the steps in Python."""
        with warnings.catch_warnings():
            # They would be of made-up rows.
            warnings.simplefilter("ignore")
            try:
                if what == "export_last":
                    return volley_fast.export_last(self.model, self.steps())
                return volley_fast.plan_front(self.model, self.steps(), schema)
            except NotFast as error:
                return {"why": str(error)}, []
            except Exception as error:
                return {"why": f"a trial has raised {type(error).__name__}: {error}"}, []
