"""Print the requirements in pyproject.toml, one a line. --all adds every extra, and the linters."""

import sys
import tomllib
from pathlib import Path

# Another version would format, or complain, differently.
LINTERS = ["clang-format==14.0.6", "ruff~=0.17.8", "mypy~=2.5.0"]


def main() -> None:
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    wanted = settings["build-system"]["requires"] + settings["project"]["dependencies"]
    if "--all" in sys.argv:
        extras = settings["project"]["optional-dependencies"].values()
        wanted += [name for extra in extras for name in extra] + LINTERS
    print(*wanted, sep="\n")


if __name__ == "__main__":
    main()
