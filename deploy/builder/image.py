"""Writes the image as the file that docker save would, with no container engine."""

import gzip
import hashlib
import io
import json
import platform
import shutil
import tarfile
import tempfile
import time
from pathlib import Path

from builder import system
from builder.archive import add_to_tar
from builder.binary import FILE_TIME, Worker

TARGET = "linux/amd64"


def can_build() -> bool:
    return platform.machine() == "x86_64" and shutil.which("apt-get") is not None


def write(worker: Worker, requirements: Path | None, output: Path) -> Path:
    """With requirements, the image has Python too, and -python at the end of its names."""
    suffix = "-python" if requirements else ""
    with tempfile.TemporaryDirectory() as base, tempfile.TemporaryDirectory() as top:
        system.fill(Path(base), requirements)
        add_worker(Path(top), worker)
        # The first layer stays the same from one release to the next, so a registry stores it once.
        layers = [layer_of(Path(base)), layer_of(Path(top))]

    config = json.dumps(config_of(worker, layers)).encode()
    config_name = f"{digest(config)}.json"
    blobs = {f"{digest(layer)}.tar.gz": gzip.compress(layer, compresslevel=6, mtime=FILE_TIME) for layer in layers}
    tags = [f"volley:{version}{suffix}" for version in (worker.version.replace("+", "-"), "latest")]
    manifest = [{"Config": config_name, "RepoTags": tags, "Layers": list(blobs)}]

    destination = output / f"volley-{worker.version}-image{suffix}.tar"
    with tarfile.open(destination, "w") as tar:
        add_to_tar(tar, "manifest.json", json.dumps(manifest).encode())
        add_to_tar(tar, config_name, config)
        for name, blob in blobs.items():
            add_to_tar(tar, name, blob)
    return destination


def add_worker(root: Path, worker: Worker) -> None:
    shutil.copy(worker.path, root / "worker")
    licences = root / "usr/share/doc/volley"
    licences.mkdir(parents=True)
    for licence in worker.licences:
        shutil.copy(licence, licences)


def config_of(worker: Worker, layers: list[bytes]) -> dict[str, object]:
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
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest(layer)}" for layer in layers]},
    }


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def layer_of(root: Path) -> bytes:
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for path in sorted(root.iterdir()):
            tar.add(path, path.name, filter=as_in_the_image)
    return layer.getvalue()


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
