"""A step of the user's own, which only Python can run."""

import pandas as pd


def add_ratio(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(n_ratio=frame.n15 / (1 + frame.n16))
