"""The model.py of every model in the tests' Triton repository. Its name picks what it does."""

import random
import threading
import time

import numpy as np
import triton_python_backend_utils as triton


def read(request, name):
    tensor = triton.get_input_tensor_by_name(request, name)
    return None if tensor is None else tensor.as_numpy()


def reply(**outputs):
    return triton.InferenceResponse([triton.Tensor(name, values) for name, values in outputs.items()])


def for_each_row(like, value):
    return np.full((len(like), 1), value, np.int32)


class TritonPythonModel:
    def initialize(self, args):
        self.version = int(args["model_version"])
        self.sums = {}
        self.failed_once = set()
        self.answer = getattr(self, args["model_name"].rstrip("0123456789"))

    def execute(self, requests):
        replies = [self.answer(request) for request in requests]
        return replies if replies[0] else None

    def batched(self, request):
        x = read(request, "x__0")
        if (x < 0).any():
            raise ValueError("x is negative")
        time.sleep(0.002)
        return reply(y=x.sum(axis=1, keepdims=True), rows=for_each_row(x, len(x)))

    def waiter(self, request):
        time.sleep(0.01)
        return reply(y=read(request, "x").sum(axis=1, keepdims=True))

    def single(self, request):
        x = read(request, "x")
        return reply(y=x.sum(axis=-1, keepdims=True), axes=np.array([x.ndim], np.int32))

    def rows(self, request):
        x = read(request, "x")
        return reply(y=x.sum(axis=1), rows=for_each_row(x, len(x))[:, 0])

    def reporter(self, request):
        (tensor,) = request.inputs()
        x = tensor.as_numpy()
        saw = [repr(row[0] if len(row) == 1 else row) for row in x.tolist()]
        return reply(saw=np.array([[text.encode()] for text in saw], object))

    def tuned(self, request):
        saw = f"{request.parameters()} {read(request, 'scale')[0].tolist()} {read(request, 'mode')[0].tolist()}"
        return reply(saw=np.array([[saw.encode()]] * len(read(request, "x")), object))

    def echo(self, request):
        outputs = []
        for tensor in request.inputs():
            # NumPy has no bfloat16.
            if tensor.name() == "bf16":
                outputs.append(triton.Tensor.from_dlpack("bf16_out", tensor.to_dlpack()))
            else:
                outputs.append(triton.Tensor(tensor.name() + "_out", tensor.as_numpy()))
        return triton.InferenceResponse(outputs)

    def ragged(self, request):
        ids, mask = read(request, "ids"), read(request, "mask")
        total = (ids if mask is None else ids * mask).sum(axis=1, keepdims=True)
        return reply(total=total, doubled=2 * ids, rows=for_each_row(ids, len(ids)))

    def rollout(self, request):
        time.sleep(0.005)
        return reply(y=read(request, "x") * self.version)

    def photos(self, request):
        """Each class is one quarter of the picture in one colour, and its score is that part's mean."""
        parts = read(request, "input")[:, :298, :298].reshape(-1, 2, 149, 2, 149, 3)
        return reply(scores=parts.mean(axis=(2, 4)).reshape(-1, 12))

    def sizes(self, request):
        return reply(size=np.array([[len(file)] for file in read(request, "file")[:, 0]], np.int32))

    def running(self, request):
        """Adds up a sequence. It fails after adding: always on -1, and the first time on any other negative number."""
        if not read(request, "ready").item():
            # Triton fills the slots that have no request.
            return reply(sum=np.zeros((1, 1), np.int64))
        sequence, x = request.correlation_id(), read(request, "x").item()
        if read(request, "start").item():
            self.sums[sequence] = 0
        self.sums[sequence] += x
        total = self.sums.pop(sequence) if read(request, "end").item() else self.sums[sequence]
        time.sleep(0.001)
        if x == -1 or x < 0 and x not in self.failed_once:
            self.failed_once.add(x)
            return triton.InferenceResponse([], triton.TritonError(f"cannot add {x}"))
        return reply(sum=np.array([[total]], np.int64))

    def decoupled(self, request):
        sender, n = request.get_response_sender(), int(read(request, "n").item())

        def send():
            for i in range(n):
                time.sleep(random.random() / 200)
                sender.send(reply(y=np.array([[100 * n + i]], np.int32)))
            sender.send(flags=triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL)

        threading.Thread(target=send).start()
