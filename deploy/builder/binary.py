"""Compiles the worker."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

SOURCE = Path(__file__).resolve().parents[2]

# gRPC's tracing pages use templates, for whose sake the linker would keep 10 MB of unused methods.
TAGS = "-tags=grpcnotrace"

# Every file gets this time, 2000-01-01, so that two builds have the same bytes.
FILE_TIME = 946684800


@dataclass(frozen=True)
class Worker:
    path: Path
    # As Python spells it.
    version: str
    # Volley's own, and those of all that is linked in.
    licences: list[Path]


def build(folder: Path, variables: dict[str, str]) -> Worker:
    environment = os.environ | variables

    def go(*arguments: str) -> str:
        return subprocess.check_output(["go", *arguments], cwd=SOURCE, env=environment, text=True).strip()

    path = folder / ("worker" + go("env", "GOEXE"))
    go("build", TAGS, "-ldflags=-s -w -buildid=", "-o", str(path), "./cmd/worker")

    module_of = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
    lines = go("list", TAGS, "-deps", "-f", module_of, "./cmd/worker").splitlines()
    modules = dict(line.split(" ", 1) for line in lines if line)
    modules["Go"] = go("env", "GOROOT")
    third_party = folder / "THIRD_PARTY.txt"
    third_party.write_bytes(licences_of(modules))

    # The third line is "mod PATH VERSION".
    stamped = go("version", "-m", str(path)).splitlines()[2].split()[2]
    return Worker(path, python_version(stamped), [SOURCE / "LICENSE", third_party])


def licences_of(folders: dict[str, str]) -> bytes:
    texts = []
    for module, folder in sorted(folders.items()):
        for path in sorted(Path(folder).iterdir()):
            if path.is_file() and re.match("LICEN[CS]E|COPYING|NOTICE", path.name.upper()):
                texts.append(f"==== {module}: {path.name}\n\n".encode() + path.read_bytes())
    return b"\n".join(texts)


def python_version(stamped: str) -> str:
    """Go stamps a tag, or the next version with the commit's time and hash. It adds +dirty for uncommitted changes."""
    if stamped == "(devel)":
        return "0.0.0.dev0"
    untagged = re.fullmatch(r"(.*?)(?:[-.]0\.|-)(\d{14})-(.+)", stamped)
    if untagged:
        base, time, commit = untagged.groups()
        stamped = f"{base}.dev{time}+{commit.replace('+', '.')}"
    return str(Version(stamped))
