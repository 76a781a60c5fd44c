"""Writes the image as the file that docker save would, with no container engine."""

import json
import platform
import shutil
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path

from builder import system
from builder.binary import FILE_TIME, Worker

TARGET = "linux/amd64"
IMAGE_TOOL = Path(__file__).with_name("image_tool")


def can_build() -> bool:
    return platform.machine() == "x86_64" and shutil.which("apt-get") is not None


def write(worker: Worker, requirements: Path | None, output: Path) -> Path:
    """With requirements, the image has Python too, and -python at the end of its names."""
    suffix = "-python" if requirements else ""
    destination = output / f"volley-{worker.version}-image{suffix}.tar"
    with tempfile.TemporaryDirectory() as folder:
        # The first layer stays the same from one release to the next, so a registry stores it once.
        base, top = Path(folder, "base"), Path(folder, "top")
        base.mkdir()
        system.fill(base, requirements)
        top.mkdir()
        add_worker(top, worker)
        order = {
            "Config": config_of(worker),
            "Layers": [str(pack(base)), str(pack(top))],
            "Tags": [f"volley:{version}{suffix}" for version in (worker.version.replace("+", "-"), "latest")],
            "Destination": str(destination.resolve()),
        }
        subprocess.run(["go", "run", "."], cwd=IMAGE_TOOL, input=json.dumps(order), text=True, check=True)
    return destination


def add_worker(root: Path, worker: Worker) -> None:
    shutil.copy(worker.path, root / "worker")
    licences = root / "usr/share/doc/volley"
    licences.mkdir(parents=True)
    for licence in worker.licences:
        shutil.copy(licence, licences)


def config_of(worker: Worker) -> dict[str, object]:
    return {
        "os": "linux",
        "architecture": "amd64",
        "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(FILE_TIME)),
        "config": {
            "User": f"{system.USER}:{system.USER}",
            "Entrypoint": ["/worker"],
            "Cmd": ["run"],
            "WorkingDir": "/data",
            "Env": ["PATH=/usr/local/bin:/usr/bin", "HOME=/data"],
            "Labels": {"org.opencontainers.image.version": worker.version},
        },
        "rootfs": {"type": "layers"},
    }


def pack(root: Path) -> Path:
    layer = root.with_suffix(".tar")
    with tarfile.open(layer, "w") as tar:
        for path in sorted(root.iterdir()):
            tar.add(path, path.name, filter=as_in_the_image)
    return layer


def as_in_the_image(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Nothing of who has built it, or when, stays in an entry."""
    owner = system.USER if entry.name in system.WRITABLE else 0
    entry.uid = owner
    entry.gid = owner
    entry.uname = ""
    entry.gname = ""
    entry.mtime = FILE_TIME
    is_executable = entry.mode & 0o100
    entry.mode = 0o755 if is_executable else 0o644
    return entry
