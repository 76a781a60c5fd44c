"""Lets pip build the worker for this machine, from a clone or a git URL. It needs Go."""

import shutil
import sys
import tempfile
from pathlib import Path

from packaging.tags import platform_tags

from builder import binary, wheels


class UnsupportedOperation(Exception):
    """Installers know this name."""


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    if shutil.which("go") is None:
        sys.exit("Building Volley needs Go 1.26 on the path. Install that, or a wheel that deploy/release has built.")
    # The first tag is the newest system, so the wheel claims no older one than this.
    platform = next(platform_tags())
    with tempfile.TemporaryDirectory() as scratch:
        worker = binary.build(Path(scratch), {})
        return wheels.write(worker, platform, Path(wheel_directory)).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Volley has no source distribution; install it from a clone.")
