"""Builds the archives, the wheels and the image into dist/, which it empties first. It publishes nothing."""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from builder import archive, binary, image, targets, wheels


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="deploy/release", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="OS/ARCH", help="by default all: " + ", ".join(targets.ALL))
    parser.add_argument("--python", type=Path, metavar="REQUIREMENTS", help="add Python and these to the image")
    arguments = parser.parse_args()
    arguments.targets = arguments.targets or list(targets.ALL)
    for name in arguments.targets:
        if name not in targets.ALL:
            parser.error(f"there is no target {name}; choose among {', '.join(targets.ALL)}")
    if arguments.python and not arguments.python.is_file():
        parser.error(f"--python: there is no file {arguments.python}; give a list of packages, as pip takes it")
    if arguments.python and not (image.TARGET in arguments.targets and image.can_build()):
        parser.error(f"--python is for the image, which needs the target {image.TARGET} and Debian on amd64")
    return arguments


def build_target(name: str, output: Path, requirements: Path | None) -> list[Path]:
    print(f"Building {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        worker = binary.build(Path(scratch), targets.environment(name))
        built = [archive.write(worker, name, output), wheels.write(worker, targets.ALL[name].wheel_platform, output)]
        if name == image.TARGET and image.can_build():
            built.append(image.write(worker, requirements, output))
        elif name == image.TARGET:
            print("The image is left out: it takes its libraries from apt, and so needs Debian on amd64.")
    return built


def add_checksum(checksums: Path, path: Path) -> None:
    with checksums.open("a") as file:
        file.write(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n")


def main() -> None:
    arguments = parse_arguments()
    output = binary.SOURCE / "dist"
    # A pattern such as dist/*.whl then finds only this build's files.
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    for name in arguments.targets:
        for path in build_target(name, output, arguments.python):
            add_checksum(output / "SHA256SUMS", path)
            print(f"  {path}", flush=True)


try:
    main()
except (subprocess.CalledProcessError, FileNotFoundError) as error:
    sys.exit(f"deploy/release: {error}")
