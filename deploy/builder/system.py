"""All that the image has besides the worker: Debian's libraries, ONNX Runtime, and Python if it is asked for."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

USER = 65532
WRITABLE = ["data", "tmp"]
ONNX_RUNTIME = "onnxruntime==1.32.0"


def fill(root: Path, requirements: Path | None) -> None:
    packages = ["libstdc++6"]
    if requirements:
        # XGBoost and LightGBM need OpenMP, and pandas the time zones.
        packages += ["python3", "libgomp1", "tzdata"]
    unpack_from_debian(root, with_dependencies(packages) + ["ca-certificates"])
    # Where Debian has moved all into /usr, these links come with a package that the image lacks.
    for name in ("lib", "lib64"):
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    bundle_certificates(root)
    add_user(root)
    add_onnx_runtime(root)
    if requirements:
        add_python_packages(root, requirements)


def with_dependencies(packages: list[str]) -> list[str]:
    as_if_nothing_were_installed = ["-o", "Dir::State::status=/dev/null"]
    command = ["apt-get", "install", "--simulate", "--no-install-recommends", *as_if_nothing_were_installed]
    plan = subprocess.check_output(command + packages, text=True)
    return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]


def unpack_from_debian(root: Path, packages: list[str]) -> None:
    # Scanners for known vulnerabilities read the versions there.
    records = root / "var/lib/dpkg/status.d"
    records.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as downloads:
        # As root, apt would otherwise warn that its own user cannot write there.
        command = ["apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root"]
        subprocess.run(command + packages, cwd=downloads, check=True)
        for package in sorted(Path(downloads).iterdir()):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
            name = package.name.split("_")[0]
            (records / name).write_bytes(subprocess.check_output(["dpkg-deb", "--field", package]))


def bundle_certificates(root: Path) -> None:
    certificates = sorted(root.glob("usr/share/ca-certificates/mozilla/*.crt"))
    bundle = b"\n".join(path.read_bytes() for path in certificates)
    (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(bundle)


def add_user(root: Path) -> None:
    (root / "etc/passwd").write_text(f"volley:x:{USER}:{USER}::/data:/nonexistent\n")
    (root / "etc/group").write_text(f"volley:x:{USER}:\n")
    for name in WRITABLE:
        (root / name).mkdir()


def pip_install(folder: Path, *arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    options = ["--root-user-action=ignore", "--only-binary=:all:", "--no-compile", "--target", str(folder)]
    subprocess.run([*command, *options, *arguments], check=True)


def add_onnx_runtime(root: Path) -> None:
    libraries = root / "usr/local/lib"
    licences = root / "usr/share/doc/onnxruntime"
    libraries.mkdir(parents=True)
    licences.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        pip_install(Path(scratch), "--no-deps", ONNX_RUNTIME)
        package = Path(scratch, "onnxruntime")
        for library in package.glob("capi/libonnxruntime*.so*"):
            shutil.copy(library, libraries)
        shutil.copy(package / "LICENSE", licences)
        shutil.copy(package / "ThirdPartyNotices.txt", licences)


def add_python_packages(root: Path, requirements: Path) -> None:
    python = (root / "usr/bin/python3").resolve()
    packages = root / "usr/local/lib" / python.name / "dist-packages"
    version = python.name.removeprefix("python")
    pip_install(packages, "--python-version", version, "pandas", "pyarrow", "--requirement", str(requirements))
    # On a read-only root, Python would otherwise compile all that it imports at each start.
    # Some packages hold files that do not compile, and that they never import.
    compile_all = [str(python), "-m", "compileall", "-qq", "-j0", "--invalidation-mode=unchecked-hash"]
    subprocess.run([*compile_all, "-f", "-s", str(root), "-p", "/", str(root / "usr")], check=False)
