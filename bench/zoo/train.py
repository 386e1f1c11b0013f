"""Train programs of the zoo, and print each one's loss and a digest of its weights."""

import argparse

from bench.zoo.programs import PROGRAMS
from bench.zoo.programs.training import start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", choices=PROGRAMS, metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--steps", type=int, default=3, help="default: %(default)s")
    arguments = parser.parse_args()
    for name in arguments.programs:
        training = start(name)
        losses = [f"{training.step().item():.6g}" for _ in range(arguments.steps)]
        print(f"{name}: weights {training.digest()}, losses", *losses, flush=True)


if __name__ == "__main__":
    main()
