"""Reads each kind of file. All of them can run code, so only what the user has named is read."""

from __future__ import annotations

import importlib
import importlib.util
import logging
import os
import pickle
import sys
from typing import Any

import volley_estimators
from volley_model import Misfit, Model, name_outputs
from volley_reads import Reads


def load(settings: dict[str, Any], notes: logging.Handler) -> Model:
    path, kind = settings["model"], settings["kind"]
    if kind == "function":
        return load_function(path, settings["name"], settings["threads"])
    # A model's own classes may lie beside it. They come last, so that they hide no library.
    sys.path += [os.path.dirname(os.path.abspath(path)), os.getcwd()]
    if kind == "mlflow":
        import volley_mlflow

        return volley_mlflow.load(path, settings["threads"], notes)
    if kind == "skops":
        return wrap(read_skops(path, settings["trusted"] or []), settings["threads"])
    read = {"pickle": read_pickle, "catboost": read_catboost}[kind]
    return wrap(read(path), settings["threads"])


def wrap(loaded: Any, threads: int) -> Model:
    if hasattr(loaded, "predict"):
        return volley_estimators.wrap(loaded, threads)
    if callable(loaded):
        return Model("A Python function", lambda frame: name_outputs(loaded(frame)))
    raise TypeError(f"it holds a {type(loaded).__name__}, which has no predict method; save the model by itself")


def read_pickle(path: str) -> Any:
    # joblib reads plain pickles too.
    if path.lower().endswith(".joblib") or importlib.util.find_spec("joblib"):
        import joblib

        return joblib.load(path)
    with open(path, "rb") as file:
        return pickle.load(file)


def read_skops(path: str, trusted: list[str]) -> Any:
    import skops.io

    untrusted = [name for name in skops.io.get_untrusted_types(file=path) if name not in trusted]
    if untrusted:
        raise Misfit(f"it holds types that skops does not trust; if you do, give --trust {','.join(untrusted)}")
    return skops.io.load(path, trusted=trusted)


def read_catboost(path: str) -> Any:
    import catboost

    model = catboost.CatBoost().load_model(path)
    # Each class of model gives another prediction by default.
    if len(model.classes_):
        return catboost.CatBoostClassifier().load_model(path)
    return catboost.CatBoostRegressor().load_model(path)


def load_function(place: str, name: str, threads: int) -> Model:
    with Reads() as reads:
        module = import_file(place) if place.endswith(".py") else import_module(place)
    if not hasattr(module, name):
        raise AttributeError(f"{place} defines no {name!r}")
    model = wrap(getattr(module, name), threads)
    model.files = reads.files(getattr(module, "__file__", None))
    return model


def import_module(name: str) -> Any:
    sys.path.insert(0, os.getcwd())
    return importlib.import_module(name)


def import_file(path: str) -> Any:
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    name = os.path.basename(path).removesuffix(".py")
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} cannot be imported")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module
