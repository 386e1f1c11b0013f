"""Print what the package needs to build and run, and the extras or dependency groups named, one a line."""

import sys
import tomllib
from pathlib import Path


def main() -> None:
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    groups = settings["project"]["optional-dependencies"] | settings["dependency-groups"]
    wanted = settings["build-system"]["requires"] + settings["project"]["dependencies"]
    print(*wanted, *(name for group in sys.argv[1:] for name in groups[group]), sep="\n")


if __name__ == "__main__":
    main()
