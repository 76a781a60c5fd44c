import sys
import tempfile
from pathlib import Path

import common


class Server:
    """A model server, as the Go test names it on the command line."""

    def __init__(self, args):
        self.http, self.grpc, self.folder = args[0], args[1], Path(args[2])

    def refs(self, model):
        return {"gRPC": f"grpc://{self.grpc}/{model}", "REST": f"http://{self.http}/v2/models/{model}"}


def score(table, ref, *args, config=None, ok=(0,)):
    with tempfile.TemporaryDirectory() as folder:
        if config:
            Path(folder, "volley.yaml").write_text(config)
            args = (*args, "--config", Path(folder, "volley.yaml"))
        return common.score(table, folder, "--model", ref, *args, ok=ok)


def refusal(table, ref, *args):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in.arrows")
        source.write_bytes(common.to_stream(table))
        return common.worker("score", source, "--model", ref, *args, ok=(1, 2)).stderr


def run_case(cases):
    """Runs the function that the first argument names, with the server and all further arguments."""
    cases[sys.argv[1]](Server(sys.argv[2:5]), *sys.argv[5:])
