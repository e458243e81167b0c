"""Creates an environment from environment.yml with py-rattler, where no conda client exists."""

import asyncio
import subprocess
import sys
from pathlib import Path

import yaml
from rattler import VirtualPackage, install, solve


async def create(specification: Path, prefix: Path) -> None:
    environment = yaml.safe_load(specification.read_text())
    channels = [name for name in environment["channels"] if name != "nodefaults"]
    conda_specs = [entry for entry in environment["dependencies"] if isinstance(entry, str)]
    pip_specs = [
        spec
        for entry in environment["dependencies"]
        if isinstance(entry, dict)
        for spec in entry["pip"]
    ]
    records = await solve(channels, conda_specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())
    python = prefix / "bin" / "python"
    if pip_specs:
        subprocess.run([python, "-E", "-m", "pip", "install", *pip_specs], check=True)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2])))
