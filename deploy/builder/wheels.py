"""Packs the worker as a wheel, which pip installs as the command worker and the package volley."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from builder.binary import FILE_TIME, SOURCE, Worker

# The worker knows the environment that it was installed into by this name.
NAME = "volley_worker"

# A Python model needs pandas and pyarrow, and its own libraries do not bring them.
METADATA = """\
Metadata-Version: 2.4
Name: {name}
Version: {version}
Summary: A batch inference worker for files and NATS JetStream
License-Expression: Apache-2.0
License-File: LICENSE
License-File: THIRD_PARTY.txt
Requires-Python: >=3.9
Requires-Dist: cloudpickle
Requires-Dist: pandas
Requires-Dist: pyarrow
"""


def write(worker: Worker, platforms: str, output: Path) -> Path:
    """Dots part the platforms, as in the name of a wheel."""
    name = f"{NAME}-{worker.version}"
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms.split("."))
    files = {
        f"{name}.dist-info/METADATA": METADATA.format(name=NAME, version=worker.version).encode(),
        f"{name}.dist-info/WHEEL": f"Wheel-Version: 1.0\nGenerator: volley\nRoot-Is-Purelib: false\n{tags}".encode(),
        f"{name}.data/scripts/{worker.path.name}": worker.path.read_bytes(),
    }
    for path in (SOURCE / "python" / "volley").iterdir():
        if path.suffix in (".py", ".typed"):
            files[f"volley/{path.name}"] = path.read_bytes()
    for licence in worker.licences:
        files[f"{name}.dist-info/licenses/{licence.name}"] = licence.read_bytes()

    with tempfile.TemporaryDirectory() as scratch:
        for relative, data in files.items():
            path = Path(scratch, relative)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            path.chmod(0o755 if path.name == worker.path.name else 0o644)
        subprocess.run(
            [sys.executable, "-m", "wheel", "pack", scratch, "--dest-dir", str(output)],
            env=os.environ | {"SOURCE_DATE_EPOCH": str(FILE_TIME)},
            stdout=subprocess.DEVNULL,
            check=True,
        )
    return output / f"{name}-py3-none-{platforms}.whl"
