"""Runtimes for the tests' MLServer."""

import asyncio
import json

import numpy as np
import pandas as pd
from mlserver import MLModel
from mlserver.codecs import NumpyCodec, NumpyRequestCodec, PandasCodec, StringCodec
from mlserver.types import InferenceResponse
from mlserver.utils import get_model_uri


class Reporter(MLModel):
    """Answers with the repr of each cell that it was given, and the size of the call."""

    async def predict(self, request):
        frame = self.decode_request(request)
        columns = {name: [repr(value) for value in frame[name].tolist()] for name in frame}
        saw = [json.dumps({name: cells[row] for name, cells in columns.items()}) for row in range(len(frame))]
        outputs = [StringCodec.encode_output("saw", saw), NumpyCodec.encode_output("rows", np.full(len(saw), len(saw)))]
        return InferenceResponse(model_name=self.name, outputs=outputs)


class Doubler(MLModel):
    """Fails a whole call that holds a negative x, and counts its calls."""

    calls = 0

    async def predict(self, request):
        self.calls += 1
        x = self.decode_request(request)["x"].to_numpy()
        if (x < 0).any():
            raise ValueError("x is negative")
        return PandasCodec.encode_response(self.name, pd.DataFrame({"y": 2 * x, "calls": self.calls}))


class Scaler(MLModel):
    async def predict(self, request):
        return PandasCodec.encode_response(self.name, self.decode_request(request) * request.parameters.scale)


class Clipper(MLModel):
    """Its answers are integers in a batch whose every x is negative."""

    async def predict(self, request):
        y = [max(0, x) for x in self.decode_request(request)["x"]]
        return PandasCodec.encode_response(self.name, pd.DataFrame({"y": y}))


class Labels(MLModel):
    """Its rows are the second axis."""

    async def load(self):
        import joblib

        self.model = joblib.load(await get_model_uri(self.settings, ["model.joblib"]))
        return True

    async def predict(self, request):
        probabilities = np.array(self.model.predict_proba(self.decode_request(request)))
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("y", probabilities)])


class ReturnsNone(MLModel):
    async def predict(self, request):
        rows = len(self.decode_request(request))
        return PandasCodec.encode_response(self.name, pd.DataFrame({"tools": [None] * rows}))


class Waiter(MLModel):
    """Sums each row, after a wait in one of its slots."""

    async def load(self):
        self.slots = asyncio.Semaphore(self.settings.parameters.extra["slots"])
        return True

    async def predict(self, request):
        x = NumpyRequestCodec.decode_request(request)
        async with self.slots:
            await asyncio.sleep(self.settings.parameters.extra["seconds"])
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("y", x.sum(axis=1))])
