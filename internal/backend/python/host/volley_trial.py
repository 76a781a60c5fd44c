"""Finds out whether a model's answer for a row depends on the other rows of its call, or on their order."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from volley_model import Misfit

Score = Callable[[pa.Table], pa.Table]

# Each of the first calls is tried, and then one in so much of the time.
FIRST_CALLS, SHARE_OF_TIME = 8, 0.02
ROWS = 8
# A model that is only random is most unlikely to give two answers so often each.
REPEATS = 12
# Libraries add up in another order for another number of rows.
TOLERANCE = 1e-4


class Trial:
    def __init__(self, score: Score) -> None:
        self.score = score
        self.calls = 0
        self.due = 0.0
        # Rows of an earlier call, as those of one call may all be alike.
        self.earlier: pa.Table | None = None

    def check(self, table: pa.Table, answers: pa.Table) -> None:
        self.calls += 1
        began = time.monotonic()
        if self.calls > FIRST_CALLS and began < self.due:
            return
        try:
            output = self.find_dependent_output(table, answers)
        except Exception:
            # These rows have been scored, so the fault is no row's.
            output = None
        self.due = began + (time.monotonic() - began) / SHARE_OF_TIME
        if output:
            raise Misfit(
                f"the model's {output!r} for a row changes with the other rows of its call, or with their order; "
                "make it answer each row by itself and in the order given, or else give --max-batch-size 1"
            )

    def find_dependent_output(self, table: pa.Table, answers: pa.Table) -> str | None:
        count = min(ROWS, max(1, len(table) // 2))
        chosen = np.linspace(len(table) - 1, 0, count).astype(int)
        sample, earlier = table.take(chosen), self.earlier
        self.earlier = sample
        if earlier is None or not earlier.schema.equals(table.schema, check_metadata=True) or has_categorical(table):
            earlier = sample.slice(0, 0)
        mixed = pa.concat_tables([earlier, sample]).combine_chunks()
        together = self.score(mixed)
        output = differing(together.slice(len(earlier)), answers.take(chosen))
        if output and self.is_steady(output, (mixed, together), (table, answers)):
            return output
        if not len(earlier):
            return None
        alone = self.score(earlier)
        output = differing(together.slice(0, len(earlier)), alone)
        return output if output and self.is_steady(output, (mixed, together), (earlier, alone)) else None

    def is_steady(self, output: str, *calls: tuple[pa.Table, pa.Table]) -> bool:
        for _ in range(REPEATS):
            for table, answers in calls:
                if not are_alike(self.score(table)[output], answers[output]):
                    return False
        return True


def has_categorical(table: pa.Table) -> bool:
    """Joining those of two calls could change their codes."""
    return any(pa.types.is_dictionary(field.type) for field in table.schema)


def differing(ours: pa.Table, theirs: pa.Table) -> str | None:
    shared = [name for name in ours.column_names if name in theirs.column_names]
    return next((name for name in shared if not are_alike(ours[name], theirs[name])), None)


def are_alike(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> bool:
    if is_list(ours.type) and is_list(theirs.type):
        ours, theirs = pc.list_flatten(ours), pc.list_flatten(theirs)
        return len(ours) == len(theirs) and are_alike(ours, theirs)
    if not (pa.types.is_floating(ours.type) and pa.types.is_floating(theirs.type)):
        return bool(ours.to_pylist() == theirs.to_pylist())
    a, b = ours.to_numpy(), theirs.to_numpy()
    tolerance = max(TOLERANCE, 10 * float(np.finfo(a.dtype).eps))
    usual = np.mean(np.abs(b[np.isfinite(b)])) if np.isfinite(b).any() else 0
    return bool(np.allclose(a, b, rtol=tolerance, atol=tolerance * min(1, usual), equal_nan=True))


def is_list(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_list(arrow_type) or pa.types.is_fixed_size_list(arrow_type))
