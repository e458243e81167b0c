"""Lists the files that the build compiles, for clang-tidy.

Where it joins a folder's files into one, that one stands for them, so their headers are read once.
"""

import json
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"


def main() -> None:
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    # The slowest come last in the build, and should start first.
    for command in reversed(commands):
        file = Path(command["file"])
        if file.parent.name == "Unity" or BUILD not in file.resolve().parents:
            print(file)


if __name__ == "__main__":
    main()
