"""Packs the worker with its examples and its manual."""

import gzip
import io
import stat
import subprocess
import tarfile
import time
import zipfile
from pathlib import Path

from builder.binary import FILE_TIME, SOURCE, Worker


def write(worker: Worker, target: str, output: Path) -> Path:
    name = f"volley-{worker.version}-{target.replace('/', '-')}"
    files = {f"{name}/{path.name}": path for path in [worker.path, *worker.licences]}
    manual = ["README.md", "CHANGELOG.md", "docs", "examples"]
    listed = subprocess.check_output(["git", "ls-files", *manual], cwd=SOURCE, text=True)
    for relative in listed.splitlines():
        files[f"{name}/{relative}"] = SOURCE / relative
    modes = {name: 0o755 if path == worker.path else 0o644 for name, path in files.items()}

    if target.startswith("windows/"):
        return write_zip(output / f"{name}.zip", files, modes)
    return write_tar(output / f"{name}.tar.gz", files, modes)


def write_tar(destination: Path, files: dict[str, Path], modes: dict[str, int]) -> Path:
    with gzip.GzipFile(destination, "wb", compresslevel=6, mtime=FILE_TIME) as compressed:
        with tarfile.open(fileobj=compressed, mode="w") as tar:
            for name, path in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = path.stat().st_size
                entry.mode = modes[name]
                entry.mtime = FILE_TIME
                tar.addfile(entry, io.BytesIO(path.read_bytes()))
    return destination


def write_zip(destination: Path, files: dict[str, Path], modes: dict[str, int]) -> Path:
    with zipfile.ZipFile(destination, "w") as packed:
        for name, path in files.items():
            entry = zipfile.ZipInfo(name, time.gmtime(FILE_TIME)[:6])
            entry.external_attr = (stat.S_IFREG | modes[name]) << 16
            packed.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return destination
