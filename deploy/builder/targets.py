"""The systems that a release is built for."""

import os
from dataclasses import dataclass
from pathlib import Path

import ziglang


@dataclass(frozen=True)
class Target:
    wheel_platform: str
    # A build with no C compiler has no cgo, and so cannot run ONNX models.
    c_compiler: str = ""


ALL = {
    # Zig links against the glibc that it is told, so this runs wherever ONNX Runtime's own wheel does.
    "linux/amd64": Target("manylinux_2_28_x86_64", "zig cc -target x86_64-linux-gnu.2.28"),
    "linux/arm64": Target("manylinux_2_17_aarch64.musllinux_1_1_aarch64"),
    "darwin/amd64": Target("macosx_12_0_x86_64"),
    "darwin/arm64": Target("macosx_12_0_arm64"),
    "windows/amd64": Target("win_amd64"),
}


def environment(name: str) -> dict[str, str]:
    """The variables of go build. They override the builder's own, so that one commit gives one binary."""
    system, architecture = name.split("/")
    compiler = ALL[name].c_compiler
    return {
        "GOOS": system,
        "GOARCH": architecture,
        "GOAMD64": "v1",
        "GOARM64": "v8.0",
        # The linker would only throw the debug information away.
        "GOFLAGS": "-trimpath -buildvcs=true -gcflags=all=-dwarf=false",
        "GOWORK": "off",
        "CGO_ENABLED": "1" if compiler else "0",
        "CC": compiler,
        "CGO_CFLAGS": "-O2",
        "CGO_LDFLAGS": "-O2",
        "PATH": f"{Path(ziglang.__file__).parent}{os.pathsep}{os.environ['PATH']}",
    }
