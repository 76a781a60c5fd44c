"""Gives a bare LightGBM or CatBoost model its categories, where it does not say how they came in training."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

UNSEEN = "\N{REPLACEMENT CHARACTER} no such category"
# What read_csv takes for a gap, and a person may mean as a word.
GAP_WORDS = ["NA", "N/A", "n/a", "None", "null", "NULL", "NaN", "nan", "<NA>", "#N/A"]


def as_categorical(series: pd.Series, categories: list[Any]) -> pd.Series:
    """The libraries match a categorical's values with their own, whatever its codes."""
    known = set(categories)
    unknown = [value for value in series.dropna().unique() if value not in known]
    return series.astype(object).astype(pd.CategoricalDtype(categories + unknown))


class Lists:
    """LightGBM lists the categories of a frame's columns in order, but not which columns those were.

    An ordered categorical is trained as numbers, and integers can be categorical with no list.
    """

    def __init__(self, booster: Any) -> None:
        self.lists: list[list[Any]] = booster.pandas_categorical or []
        line = re.search("^feature_infos=(.*)$", booster.model_to_string(num_iteration=1), re.MULTILINE)
        self.infos = line.group(1).split() if line else []
        self.declared = sorted(booster.params.get("categorical_column", []))
        self.declared = self.declared or [at for at, info in enumerate(self.infos) if re.match(r"-?\d", info)]

    def may_own(self, at: int, categories: list[Any]) -> bool:
        """Holds if all that the feature had in training could be codes of the list."""
        values = [] if self.infos[at] == "none" else [float(text) for text in self.infos[at].strip("[]").split(":")]
        return all(value.is_integer() and -1 <= value < len(categories) for value in values)

    def usual_owners(self) -> list[int] | None:
        """Most frames have no ordered categorical."""
        fits = len(self.declared) == len(self.lists) and all(map(self.may_own, self.declared, self.lists))
        return self.declared if fits else None

    def sure_owners(self) -> list[int] | None:
        """A wrong guess fails on words. With numbers it would not, so those must have no other possible owner."""
        owners = self.usual_owners() if self.lists else []
        bounds = [-1, *(owners or []), len(self.infos)]
        for before, after, categories in zip(bounds, bounds[2:], self.lists):
            has_rival = f"[0:{len(categories) - 1}]" in self.infos[before + 1 : after]
            if has_rival and not isinstance(categories[0], str) and categories != list(range(len(categories))):
                return None
        return owners

    def apply(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Lets the values show the owners."""

        def owns(at: int, categories: list[Any]) -> bool:
            values = frame.iloc[:, at].dropna().astype(object)
            if isinstance(categories[0], str):
                return self.may_own(at, categories) and all(isinstance(value, str) for value in values[:1])
            return self.may_own(at, categories) and bool(values.isin(categories).all())

        def earliest(places: range, lists: list[list[Any]]) -> list[int]:
            remaining = iter(places)
            return [next((at for at in remaining if owns(at, categories)), -1) for categories in lists]

        owners = self.usual_owners()
        if not owners or not all(map(owns, owners, self.lists)):
            places = range(len(frame.columns))
            owners = earliest(places, self.lists)
            if -1 in owners or owners != earliest(places[::-1], self.lists[::-1])[::-1]:
                raise ValueError(
                    "the model does not say which columns were categorical, and this row's values do not show it; "
                    'save it with model.booster_.save_model("model.txt"), and list its categories in the config'
                )
        frame = frame.copy(deep=False)
        for at, categories in zip(owners, self.lists):
            frame.isetitem(at, as_categorical(frame.iloc[:, at], categories))
        return frame


def read_as_pandas(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return int(text.partition(".")[0]) if re.fullmatch(r"[+-]?\d+(\.0*)?", text) else text


def respell(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """CatBoost stores only hashes of its categories, and a cell 1.0 may have been trained as "1.0" or as 1.

    So a text stays as it is where the model tells it from an unseen one, and is else what pandas reads.
    """
    for at in model.get_cat_feature_indices():
        texts = frame.iloc[:, at]
        read = {text: read_as_pandas(text) for text in texts.unique() if isinstance(text, str)}
        others = {text: value for text, value in read.items() if str(value) != text or isinstance(value, bool)}
        if others:
            is_unseen = texts.isin(others) & ~tells_apart(model, frame, at)
            frame = frame.copy(deep=False)
            # Series.map would make floats of the integers.
            values = [others[text] if unseen else text for text, unseen in zip(texts, is_unseen)]
            frame.isetitem(at, np.array(values, object))
    return frame


def tells_apart(model: Any, frame: pd.DataFrame, at: int) -> np.ndarray:
    unseen = frame.copy(deep=False)
    unseen.isetitem(at, np.full(len(frame), UNSEEN, object))
    differs = model.calc_leaf_indexes(frame) != model.calc_leaf_indexes(unseen)
    return np.asarray(differs.any(axis=1))


def known_gap_words(model: Any, names: list[str], at: int) -> list[str]:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        return []
    categorical = model.get_cat_feature_indices()
    frame = pd.DataFrame({name: [UNSEEN if i in categorical else 0] * len(GAP_WORDS) for i, name in enumerate(names)})
    frame.isetitem(at, GAP_WORDS)
    return [word for word, is_known in zip(GAP_WORDS, tells_apart(model, frame, at)) if is_known]
