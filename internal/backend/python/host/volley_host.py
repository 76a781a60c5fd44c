"""Loads one model, and answers the worker's calls one at a time.

A message is a count of parts, and then each part after its length. Its first part is JSON: the settings, then each
request, and each answer. A request's other parts are a column each, and an answer's are whole tables.
"""

from __future__ import annotations

import gc
import json
import logging
import os
import struct
import sys
import traceback
import warnings
from typing import TYPE_CHECKING, Any, BinaryIO

if TYPE_CHECKING:
    import pyarrow as pa
    from volley_model import Model

REQUESTS, ANSWERS = 3, 4
LENGTH = struct.Struct("<Q")

# The modules whose package has another name.
PACKAGES = {
    "cv2": "opencv-python",
    "imblearn": "imbalanced-learn",
    "mlflow": "mlflow-skinny",
    "PIL": "Pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "PyYAML",
}


def receive(pipe: BinaryIO) -> list[bytes]:
    """Returns no parts when the worker has closed the pipe."""
    count = pipe.read(LENGTH.size)
    if not count:
        return []
    return [pipe.read(LENGTH.unpack(pipe.read(LENGTH.size))[0]) for _ in range(LENGTH.unpack(count)[0])]


def send(pipe: BinaryIO, header: dict[str, Any], *body: pa.Buffer | bytes) -> None:
    parts = [json.dumps(header).encode(), *body]
    pipe.write(LENGTH.pack(len(parts)))
    for part in parts:
        pipe.write(LENGTH.pack(len(part)))
        pipe.write(part)
    pipe.flush()


def describe(error: BaseException) -> dict[str, Any]:
    if type(error).__module__ == "volley_model":
        return {"error": str(error), "misfit": True}
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":"),
        "traceback": "".join(traceback.format_exception(type(error), error, error.__traceback__)),
        "place": " ".join([type(error).__name__, *(f"{frame.filename}:{frame.lineno}" for frame in frames)]),
    }


def advise(error: BaseException, model: str) -> str:
    """Says what to do about a model that does not load, if that is known."""
    if isinstance(error, AttributeError) and "__main__" in str(error):
        return (
            "it uses code of the script that saved it; move that code to a module beside the model, and save it again"
        )
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        return ""
    module = error.name.partition(".")[0]
    if module in sys.modules:
        return f"it was saved with another version of {PACKAGES.get(module, module)}; install that version"
    install = f"{sys.executable} -m pip install"
    advice = f"install it with: {install} {PACKAGES.get(module, module)}"
    requirements = os.path.join(model, "requirements.txt")
    if os.path.exists(requirements):
        return f"{advice} (or all that the model needs: {install} -r {requirements})"
    if module in PACKAGES or module in ("catboost", "joblib", "lightgbm", "numpy", "pandas", "pyarrow", "skops"):
        return advice
    return f"if that is your own code, put it beside the model or in PYTHONPATH; if it is a package, {advice}"


class Notes(logging.Handler):
    """Keeps what libraries warn of as a model loads, such as a version that differs."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.add(record.getMessage())

    def add(self, message: object, category: type[Warning] = UserWarning, *_: object, **__: object) -> None:
        saved = getattr(message, "original_sklearn_version", None)
        if saved:
            here = getattr(message, "current_sklearn_version", "")
            message = (
                f"the model was saved with scikit-learn {saved}, and this environment has {here}, "
                f"so scores may differ; install the same with: {sys.executable} -m pip install scikit-learn=={saved}"
            )
        text = " ".join(str(message).split())
        if text not in self.texts and not issubclass(category, (DeprecationWarning, FutureWarning)):
            self.texts.append(text)


def load(settings: dict[str, Any], answers: BinaryIO) -> Model | None:
    notes = Notes()
    show_warning = warnings.showwarning
    warnings.showwarning = notes.add
    try:
        # These are imported here, so that a missing package is reported like any other.
        import volley_frames  # noqa: F401
        import volley_loaders

        model = volley_loaders.load(settings, notes)
        send(answers, {**model.describe(), "notes": notes.texts})
        return model
    except BaseException as error:
        send(answers, {**describe(error), "advice": advise(error, settings["model"]), "notes": notes.texts})
        return None
    finally:
        warnings.showwarning = show_warning


def serve(model: Model, requests: BinaryIO, answers: BinaryIO) -> None:
    import volley_calls

    calls = volley_calls.Calls(model)
    while parts := receive(requests):
        try:
            header, body = calls.answer(json.loads(parts[0]), parts[1:])
        except BaseException as error:
            header, body = describe(error), []
        send(answers, header, *body)


def main() -> None:
    for pipe in REQUESTS, ANSWERS:
        os.set_inheritable(pipe, False)
    with open(REQUESTS, "rb") as requests, open(ANSWERS, "wb") as answers:
        model = load(json.loads(receive(requests)[0]), answers)
        if model:
            # The collector need not look at the libraries and the model again.
            gc.freeze()
            serve(model, requests, answers)
