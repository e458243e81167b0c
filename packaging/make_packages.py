"""Makes the wheel and the tarball from a finished build.

usage: make_packages.py BUILD OUT, with the Python of the environment that built it
"""

import base64
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VERSION: str = re.findall(r"pinscope VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
NAME = f"pinscope-{VERSION}"
TAG = "py3-none-manylinux_2_28_x86_64"
# Those that are compiled into the programs, and so leave no file of their own.
BUILT_IN = {"cereal", "cli11", "fmt", "libgcc", "libstdcxx", "nlohmann_json", "tsl_robin_map"}


def add_licences(prefix: Path) -> None:
    """Of every package of the environment that has a part in `prefix`."""
    shipped = {path.name for path in prefix.rglob("*") if path.suffix != ".py" and path.is_file()}
    folder = prefix / "share" / "doc" / "pinscope" / "third-party"
    folder.mkdir()
    rows = []
    for record in sorted(Path(sys.prefix, "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        files = {Path(file).name for file in package["files"] if ".so" in file or ".ttf" in file}
        if package["name"] not in BUILT_IN and not files & shipped:
            continue
        rows.append(f"{package['name']} {package['version']}: {package.get('license')}\n")
        texts = Path(package.get("extracted_package_dir", "/nowhere"), "info", "licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"])
    note = "pinscope includes these, as conda-forge built them. Their sources are there too.\n\n"
    (folder / "README.txt").write_text(note + "".join(rows))


def strip(prefix: Path) -> None:
    program = Path(sys.prefix, "bin", "x86_64-conda-linux-gnu-strip")
    own = [*prefix.glob("bin/*"), *prefix.rglob("libpinscope-*.so")]
    subprocess.run([program, "--strip-debug", *(p for p in own if not p.is_symlink())], check=True)


def write_tarball(prefix: Path, out: Path) -> Path:
    def unowned(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    path = out / f"{NAME}-linux-x86_64.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(prefix, NAME, filter=unowned)
    return path


def write_wheel(prefix: Path, out: Path) -> Path:
    """pip puts what is under data/ in the environment's prefix, as `cmake --install` would."""
    summary = "Who holds the device, pinned and shared memory of a PyTorch job, and what to change"
    members = {
        "pinscope.py": (prefix / "lib/pinscope/python/pinscope.py").read_bytes(),
        f"{NAME}.dist-info/METADATA": (
            f"Metadata-Version: 2.1\nName: pinscope\nVersion: {VERSION}\nSummary: {summary}\n"
            f"License: MIT\nDescription-Content-Type: text/markdown\n\n"
        ).encode()
        + (ROOT / "README.md").read_bytes(),
        f"{NAME}.dist-info/WHEEL": (
            f"Wheel-Version: 1.0\nGenerator: pinscope\nRoot-Is-Purelib: false\nTag: {TAG}\n"
        ).encode(),
    }
    for file in sorted(prefix.rglob("*")):
        inside = file.relative_to(prefix)
        if file.is_file():
            place = f"scripts/{file.name}" if inside.parts[0] == "bin" else f"data/{inside}"
            members[f"{NAME}.data/{place}"] = file.read_bytes()

    record = f"{NAME}.dist-info/RECORD"
    rows = []
    for name, data in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        rows.append(f'"{name}",sha256={digest},{len(data)}\n')
    members[record] = "".join([*rows, f"{record},,\n"]).encode()

    path = out / f"{NAME}-{TAG}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"\x7fELF") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def main() -> None:
    build, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    for earlier in out.glob("pinscope-*"):
        earlier.unlink()
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder)
        prefix.chmod(0o755)
        for component in ("core", "viewer"):
            install = ["cmake", "--install", str(build), "--component", component]
            subprocess.run([*install, "--prefix", folder], check=True, stdout=subprocess.DEVNULL)
        strip(prefix)
        add_licences(prefix)
        print(write_wheel(prefix, out), write_tarball(prefix, out), sep="\n")


if __name__ == "__main__":
    main()
