"""pip's way in: the build backend of PEP 517. It runs `./dev package`."""

import os
import shutil
import subprocess
from pathlib import Path

from make_packages import VERSION

ROOT = Path(__file__).resolve().parents[1]


def build_wheel(wheel_directory: str, *_: object, **__: object) -> str:
    # pip's isolation would hide pip itself, which ./dev may need to fetch its compiler.
    hidden = ("PYTHONPATH", "PYTHONNOUSERSITE")
    variables = {name: value for name, value in os.environ.items() if name not in hidden}
    subprocess.run(["bash", ROOT / "dev", "package"], check=True, env=variables)
    (wheel,) = (ROOT / "build" / "dist").glob("*.whl")
    shutil.copy(wheel, wheel_directory)
    return wheel.name


def build_sdist(sdist_directory: str, *_: object, **__: object) -> str:
    name = f"pinscope-{VERSION}"
    archive = Path(sdist_directory, f"{name}.tar.gz").resolve()
    about = f"--add-virtual-file={name}/PKG-INFO:Metadata-Version: 2.1\nName: pinscope\n"
    command = ["git", "archive", f"--prefix={name}/", f"{about}Version: {VERSION}\n"]
    subprocess.run([*command, "-o", str(archive), "HEAD"], check=True, cwd=ROOT)
    return archive.name
