"""The first code that the interpreter runs. The worker adds a call of start, with the other files' text."""

from __future__ import annotations

import faulthandler
import fcntl
import importlib
import importlib.abc
import importlib.machinery
import os
import signal
import sys
import threading
from types import ModuleType

# The worker never writes to this pipe. It closes when the worker ends, however that happens.
LIFELINE = 5


class Embedded(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports the host's modules from their text, so that nothing is written to disk."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object, **__: object) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self) if name in self.sources else None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


def end_with_the_worker() -> None:
    """Ends this process and all that it starts."""
    os.set_inheritable(LIFELINE, False)
    if sys.platform == "linux":
        # The kernel then sends the signal, even while a model holds the interpreter's lock.
        set_signal = 10
        fcntl.fcntl(LIFELINE, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(LIFELINE, set_signal, signal.SIGKILL)
        fcntl.fcntl(LIFELINE, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        os.read(LIFELINE, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=wait, daemon=True).start()


def start(sources: dict[str, str]) -> None:
    end_with_the_worker()
    faulthandler.enable()
    # A file in the working folder must not stand in for a library.
    sys.path[:] = [folder for folder in sys.path if folder]
    sys.meta_path.insert(0, Embedded(sources))
    importlib.import_module("volley_host").main()
