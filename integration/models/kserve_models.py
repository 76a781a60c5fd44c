"""The tests' KServe. Its models read and answer through the same two calls as its stock servers."""

import json
import sys
from pathlib import Path

import kserve
import numpy as np
import pandas as pd
from kserve.utils.utils import get_predict_input, get_predict_response
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder


class Stock(kserve.Model):
    def __init__(self, name, predict):
        super().__init__(name)
        self.answer = predict
        self.ready = True

    def predict(self, payload, headers=None):
        return get_predict_response(payload, self.answer(get_predict_input(payload)), self.name)


def report(frame):
    return [json.dumps([repr(value) for value in row]) for row in frame.astype(object).to_numpy()]


folder = Path(sys.argv.pop())
frame = pd.read_csv(folder / "rows.csv")
target = frame.a.fillna(5) + frame.n * (frame.city == "Zürich")
columns = make_column_transformer((OrdinalEncoder(), ["city"]), remainder="passthrough")
mixed = make_pipeline(columns, HistGradientBoostingRegressor(max_iter=5)).fit(frame, target)
array = HistGradientBoostingRegressor(max_iter=5).fit(frame[["a", "n"]].to_numpy(), target)
text = make_pipeline(CountVectorizer(), Ridge()).fit(frame.city, target)
np.savez(folder / "want.npz", mixed=mixed.predict(frame), array=array.predict(frame[["a", "n"]].to_numpy()))

models = {"mixed": mixed.predict, "array": array.predict, "text": text.predict, "reporter": report}
kserve.ModelServer(http_port=8080, grpc_port=8081).start([Stock(name, predict) for name, predict in models.items()])
