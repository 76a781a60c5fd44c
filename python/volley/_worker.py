"""Runs the worker."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

PROGRESS = re.compile(r" *\d+% \d+ rows, ")
ERROR_PREFIX = "worker: "
# The worker has this long to end its calls and its Python processes.
STOP_SECONDS = 3
# A list of these is of names, each of which may hold a comma.
NAME_LISTS = {"features", "keep", "classes", "outputs", "missing"}


class VolleyError(RuntimeError):
    """The worker has failed, or the job has failed a gate."""


def program() -> str:
    installed = next(file for file in metadata.files("volley_worker") or [] if file.name in ("worker", "worker.exe"))
    return os.path.normpath(str(installed.locate()))


def values_of(value: object) -> list[object]:
    """Has one for each time that the flag is given."""
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]


def arguments_of(name: str, value: object) -> list[str]:
    texts = [os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in values_of(value)]
    if name in NAME_LISTS and not isinstance(value, str):
        texts = [",".join('"' + text.replace('"', '""') + '"' for text in texts)]
    return [f"--{name.replace('_', '-')}={text}" for text in texts]


def score(source: Path, output: Path, flags: dict[str, object], variables: dict[str, str]) -> None:
    given = {name: value for name, value in flags.items() if value is not None}
    if "api_key" in given:
        # Other users can read a process's arguments.
        variables = {**variables, "VOLLEY_API_KEY": str(given.pop("api_key"))}
    command = [program(), "score", str(source), f"--output={output}", "--json", "--log-format=text"]
    for name, value in given.items():
        command += arguments_of(name, value)

    summary = output.with_name("summary.json")
    with summary.open("wb") as summary_file:
        status, message = run(command, {**os.environ, **variables}, summary_file.fileno())
    if status != 0:
        lines = message or [f"the worker has ended with status {status}"]
        text = "\n".join(lines + failures_in(summary))
        raise VolleyError(text.replace(f"{source.parent}{os.sep}", ""))


def run(command: list[str], environment: dict[str, str], stdout: int) -> tuple[int, list[str]]:
    """Returns the exit status, and the lines of the worker's error."""
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as worker:
        try:
            message = relay(worker.stderr or [])
            return worker.wait(), message
        finally:
            stop(worker)


def relay(lines: Iterable[str]) -> list[str]:
    """Shows progress on one line, and passes on warnings and what a model prints."""
    message: list[str] = []
    progress = ""
    for line in lines:
        if line.startswith(ERROR_PREFIX):
            message.append(line[len(ERROR_PREFIX) :].rstrip())
        elif PROGRESS.match(line):
            progress = line.rstrip().ljust(len(progress))
            print(f"\r{progress}", end="", file=sys.stderr, flush=True)
        elif " level=INFO " not in line and not line.startswith("See worker "):
            print(f"\r{line.rstrip().ljust(len(progress))}", file=sys.stderr, flush=True)
    if progress:
        print(f"\r{' ' * len(progress)}\r", end="", file=sys.stderr, flush=True)
    return message


def stop(worker: subprocess.Popen[str]) -> None:
    worker.terminate()
    try:
        worker.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        worker.kill()


def failures_in(summary: Path) -> list[str]:
    """Only a job that has ended has a summary, on its last line."""
    lines = summary.read_text("utf-8").splitlines()
    errors = json.loads(lines[-1]).get("errors", []) if lines else []
    return [f"{error['rows']} such as {error['first']}: {error['error']}" for error in errors[:5]]
