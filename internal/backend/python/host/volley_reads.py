"""Finds the files that a function's own code loads, so that its version can cover them."""

from __future__ import annotations

import os
import sys
import sysconfig
from functools import cache
from types import FrameType
from typing import Any

STANDARD = sysconfig.get_path("stdlib")
SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/")


@cache
def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


@cache
def is_own(path: str) -> bool:
    return not (path.startswith(("<", STANDARD)) or is_installed(path))


class Reads:
    """Notes, while it is entered, the files that the user's code opens or names to a library."""

    def __init__(self) -> None:
        self.is_on = False
        self.read: set[str] = set()
        self.written: set[str] = set()
        self.earlier_modules = set(sys.modules)

    def __enter__(self) -> Reads:
        self.is_on = True
        sys.addaudithook(self.note_open)
        sys.settrace(self.note_call)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)
        self.is_on = False

    def note_open(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.is_on or event != "open" or not isinstance(arguments[0], (str, os.PathLike)):
            return
        path = os.path.abspath(arguments[0])
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self.written.add(path)
            return
        # What a library reads as it is imported is no part of the model.
        frame: FrameType | None = sys._getframe(1)
        while frame and "importlib" not in frame.f_code.co_filename:
            if is_own(frame.f_code.co_filename):
                self.read.add(path)
                return
            frame = frame.f_back

    def note_call(self, frame: FrameType, *_: object) -> None:
        """Libraries such as XGBoost open a file in C, where only their arguments show it."""
        caller = frame.f_back
        if caller and is_own(caller.f_code.co_filename) and is_installed(frame.f_code.co_filename):
            for value in frame.f_locals.values():
                if isinstance(value, (str, os.PathLike)):
                    self.read.add(os.path.abspath(value))

    def files(self, first: str | None) -> list[str]:
        imported = [module for name, module in list(sys.modules.items()) if name not in self.earlier_modules]
        sources = [getattr(module, "__dict__", {}).get("__file__") for module in imported]
        found = {os.path.abspath(path) for path in sources if isinstance(path, str)} | self.read - self.written
        own = [path for path in found if is_own(path) and not path.startswith(SYSTEM) and os.path.isfile(path)]
        if first is None:
            return sorted(own)
        return [first, *sorted(path for path in own if path != os.path.abspath(first))]
