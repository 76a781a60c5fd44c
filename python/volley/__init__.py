"""Scores a data frame with the worker that was installed beside this package."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from typing import TypeVar

import cloudpickle

from volley import _frames, _worker
from volley._worker import VolleyError

__all__ = ["VolleyError", "score"]

Frame = TypeVar("Frame")


def score(frame: Frame, model: object, **flags: object) -> Frame:
    """Runs `worker score` on a pandas or polars frame or an Arrow table, and returns one of the same kind.

    The model is what --model takes, or a fitted estimator. Each flag is one of the command's, as in
    `max_failed="1%"` or `keep=["id"]`. A pandas result has the index of the rows that it answers.
    """
    for name in "output", "format", "json":
        if name in flags:
            raise TypeError(f"volley.score returns the result, and takes no {name}")
    given = _frames.to_arrow(frame)
    if flags.get("where") or flags.get("limit"):
        given = _frames.with_row_numbers(given)
        _keep_row_numbers(flags)

    with tempfile.TemporaryDirectory(prefix="volley-") as scratch:
        folder = Path(scratch)
        variables = {}
        if not isinstance(model, (str, os.PathLike)):
            (folder / "model.pkl").write_bytes(cloudpickle.dumps(model))
            model = folder / "model.pkl"
            flags.setdefault("python", sys.executable)
            # The estimator may need a module of the user's own.
            variables["PYTHONPATH"] = os.pathsep.join(os.path.abspath(path) for path in sys.path)
        if _frames.is_frame(flags.get("baseline")):
            flags["baseline"] = _frames.write(_frames.to_arrow(flags["baseline"]), folder / "baseline")
        source = _frames.write(given, folder / "frame")
        _worker.score(source, folder / "result.arrows", {"model": model, **flags}, variables)
        return _frames.like(frame, given, _frames.read(folder / "result.arrows"))


def _keep_row_numbers(flags: dict[str, object]) -> None:
    if flags.get("select"):
        flags["select"] = f"{_frames.ROW_NUMBER}, {flags['select']}"
    elif isinstance(flags.get("keep"), str):
        flags["keep"] = f"{flags['keep']},{_frames.ROW_NUMBER}"
    elif flags.get("keep") is not None:
        flags["keep"] = [*_worker.values_of(flags["keep"]), _frames.ROW_NUMBER]
