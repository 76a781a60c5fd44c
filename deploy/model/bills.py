"""The Compose file's model: the length of a penguin's bill over its depth."""

from mlserver import MLModel
from mlserver.codecs import PandasCodec
from mlserver.types import InferenceRequest, InferenceResponse


class Bills(MLModel):
    async def predict(self, request: InferenceRequest) -> InferenceResponse:
        frame = PandasCodec.decode_request(request)
        # MLServer cannot send NaN over gRPC, so a gap counts as a usual bill.
        ratio = frame["bill_length_mm"].fillna(44) / frame["bill_depth_mm"].fillna(17)
        return PandasCodec.encode_response(self.name, ratio.to_frame("ratio"))
