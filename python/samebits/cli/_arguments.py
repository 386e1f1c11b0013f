"""The commands, their flags and their help."""

import argparse
import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import samebits
from samebits._terminal import visible
from samebits.launch import commands as launch

# In the order of the output. Counting is always done.
REDUCTIONS = ("sum", "mean", "var", "std", "min", "max")
_REDUCE_CHOICES = (*REDUCTIONS, "count")
MOST_BINS = 1 << 22
_MOST_FOOTER_ROWS = 100

_EXAMPLES = {
    "samebits": """
  samebits run -- python train.py
  samebits check -- ./simulation
  samebits histogram rides.csv --column minutes --bins 20 --plot minutes.png
  samebits groupby rides.csv --key station --column fare --places 2
  samebits COMMAND --help""",
    "sum": """
  samebits sum rides.csv --column fare --places 2
  samebits sum 2024/*.parquet --column energy --skip-nan --format json
  seq 1000 | samebits sum --no-header""",
    "mean": """
  samebits mean rides.csv --column minutes
  samebits mean air.csv --column CO --missing -200
  samebits mean rides.csv --column minutes --weights riders""",
    "var": "\n  samebits var rides.csv --column minutes --ddof 1",
    "std": "\n  samebits std rides.csv --column minutes --ddof 1",
    "histogram": """
  samebits histogram rides.csv --column minutes --bins 20 --range 0 60
  samebits histogram rides.csv --column km --log --weights fare --plot km.svg
  samebits histogram rides.csv --column hour --bins 24 --column km --bins 12 --plot map.png""",
    "bincount": """
  samebits bincount rides.csv --column riders
  samebits bincount --bytes photo.jpg --plot bytes.png""",
    "groupby": """
  samebits groupby rides.csv --key station
  samebits groupby rides.csv --key station --key bike --column fare --reduce sum,mean,max""",
    "merge": """
  samebits groupby jan.csv --key station --column fare --save jan.part
  samebits groupby feb.csv --key station --column fare --save feb.part
  samebits merge jan.part feb.part --format csv""",
    "info": "\n  samebits info --format json",
    "demo": "\n  samebits demo --threads 8",
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)
        # argparse would take -1e3 and -200,0 for flags.
        self._negative_number_matcher = re.compile(r"-([.,]?\d|inf|nan)", re.IGNORECASE)

    def _get_values(self, action: argparse.Action, arg_strings: list[str]) -> Any:
        # Before Python 3.13, argparse would drop the value of --missing=--.
        if action.option_strings and arg_strings == ["--"]:
            value = self._get_value(action, "--")
            self._check_value(action, value)
            return value
        return super()._get_values(action, arg_strings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {visible(message)}\nSee {self.prog} --help for flags and examples.\n")


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="samebits",
        description="Makes CUDA and PyTorch programs repeat, or finds where they do not.\n"
        "Also gives exact sums, histograms and group totals of CSV, Parquet and .npy files,\n"
        "with the same bits for any order of rows, files, threads and devices.",
        epilog="examples:" + _EXAMPLES["samebits"],
    )
    parser.add_argument("--version", action="version", version=f"samebits {samebits.__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands", required=True)
    for name, summary in launch.COMMANDS.items():
        subparsers.add_parser(name, help=summary)
    commands = {}
    for name, (summary, add_flags) in _COMMANDS.items():
        commands[name] = subparsers.add_parser(
            name, help=summary, description=f"Prints {summary}.", epilog="examples:" + _EXAMPLES[name]
        )
        commands[name].set_defaults(weights=None, ddof=None)
        add_flags(commands[name])
    if not words or words[0] not in commands:
        return parser.parse_args(words or ["--help"])

    command = commands[words[0]]
    arguments = command.parse_intermixed_args(words[1:], argparse.Namespace(command=words[0]))
    if conflict := _conflict(arguments):
        command.error(conflict)
    return arguments


def _total_flags(parser: argparse.ArgumentParser) -> None:
    _column_flag(parser, "the numbers")
    _factor_flag(parser)
    _number_flags(parser)
    _file_flags(parser, plots=False)


def _spread_flags(parser: argparse.ArgumentParser) -> None:
    _column_flag(parser, "the numbers")
    _ddof_flag(parser)
    _number_flags(parser)
    _file_flags(parser, plots=False)


def _histogram_flags(parser: argparse.ArgumentParser) -> None:
    _column_flag(parser, "the numbers to bin; give it twice for two dimensions")
    each = "; once, or once for each column"
    parser.add_argument(
        "--bins", action="append", type=_whole(1, MOST_BINS), metavar="N", help=f"default 10{each}"
    )
    parser.add_argument(
        "--range",
        action="append",
        nargs=2,
        type=_finite,
        metavar=("LO", "HI"),
        help=f"default: the least and greatest values{each}",
    )
    parser.add_argument("--log", action="store_true", help="bins of equal ratio, on a logarithmic axis")
    _weights_flags(parser)
    _file_flags(parser, plots=True)


def _bincount_flags(parser: argparse.ArgumentParser) -> None:
    _column_flag(parser, "the whole numbers to count")
    parser.add_argument("--bytes", action="store_true", help="count the bytes of any file, as it is stored")
    parser.add_argument(
        "--minlength", type=_whole(0, MOST_BINS), default=0, metavar="N", help="at least this many bins"
    )
    _weights_flags(parser)
    _file_flags(parser, plots=True)


def _groupby_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--key", action="append", required=True, metavar="NAME", help="a column to group by; once or more"
    )
    _column_flag(parser, "the numbers; without it, rows are counted")
    parser.add_argument(
        "--reduce",
        action="extend",
        type=_reductions,
        metavar="LIST",
        help=f"any of {','.join(_REDUCE_CHOICES)} (default: sum)",
    )
    _factor_flag(parser)
    _ddof_flag(parser)
    _number_flags(parser)
    _file_flags(parser, plots=True)


def _merge_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="files written by --save")
    _result_flags(parser, plots=True)


def _demo_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=_whole(1, 1 << 28), default=1 << 22, metavar="N", help="updates in each run")
    add("--runs", type=_whole(1, 1000), default=5, metavar="N", help="runs of each method (default: 5)")
    add("--threads", type=_whole(1, 256), metavar="N", help="default: one for each core, and at least 2")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="auto: the CPU, and a GPU if any")
    _format_flag(parser)


def _format_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--format", choices=("table", "csv", "json"), default="table", help="default: table")


_COMMANDS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
    "sum": ("the exact sum of a column", _total_flags),
    "mean": ("the exact mean of a column", _total_flags),
    "var": ("the exact variance of a column", _spread_flags),
    "std": ("the exact standard deviation of a column", _spread_flags),
    "histogram": ("a histogram of one or two columns", _histogram_flags),
    "bincount": ("how often each whole number, or each byte, occurs", _bincount_flags),
    "groupby": ("counts, sums, means, spreads, minima or maxima by key", _groupby_flags),
    "merge": ("the combined result of files written by --save", _merge_flags),
    "info": ("the version, the devices and the instruction set", _format_flag),
    "demo": ("a race between a plain ++, atomics and samebits", _demo_flags),
}


def _column_flag(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--column", action="append", default=[], metavar="NAME", help=f"a name, or a number from 1: {meaning}"
    )


def _weights_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="NAME", help="also sum this column in each bin")
    _number_flags(parser)


def _factor_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="NAME", help="weigh each number of a sum or mean by this column")


def _ddof_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ddof",
        type=_whole(0, 1 << 40),
        metavar="N",
        help="var and std divide by the count less this (default: 0; for a sample, 1)",
    )


def _number_flags(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--places", type=_whole(0, 18), metavar="N", help="sum decimals exactly, as money with N places")
    choice("--dtype", choices=("float64", "float32", "float16"), help="round sums and means to this type")


def _file_flags(parser: argparse.ArgumentParser, *, plots: bool) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="CSV, TSV, Parquet or .npy, compressed or not, or a folder of Parquet files; "
        "- or none reads standard input",
    )
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="auto: a GPU for 1 GiB or more"
    )
    add = parser.add_argument_group("reading").add_argument
    add("--delimiter", type=_delimiter, metavar="CHAR", help='also "tab" or "space" (default: , ; | or tab)')
    add("--decimal", choices=(".", ","), metavar="CHAR", help='"." or ",", if 1.250 or 1,250 could be either')
    add("--thousands", choices=(",", ".", " ", "'"), metavar="CHAR", help="allow only this mark in 1,234,567")
    add(
        "--skip",
        type=_whole(0, sys.maxsize),
        metavar="N",
        help="lines above the header (default: any titles)",
    )
    add(
        "--skip-footer",
        type=_whole(0, _MOST_FOOTER_ROWS),
        metavar="N",
        help="rows to leave out at the end; 0 keeps even totals",
    )
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first line holds names")
    add("--no-quotes", dest="quotes", action="store_false", help='treat " as an ordinary character')
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="default: utf-8")
    add("--missing", action="append", default=[], metavar="TEXT", help="marks a missing number; once or more")
    add("--skip-nan", action="store_true", help="count NaN as missing")
    _result_flags(parser, plots=plots)


def _result_flags(parser: argparse.ArgumentParser, *, plots: bool) -> None:
    group = parser.add_argument_group("results")
    _format_flag(group)
    group.add_argument("--save", metavar="FILE", help="keep the exact partial result, for merge")
    parser.set_defaults(plot=None, log_counts=False)
    if plots:
        group.add_argument("--plot", type=_picture, metavar="FILE", help="draw it, as .png or .svg")
        group.add_argument(
            "--log-counts", action="store_true", help="plot the results on a logarithmic scale"
        )


def _conflict(arguments: argparse.Namespace) -> str | None:
    given = vars(arguments)
    columns = len(given.get("column", []))
    if arguments.command == "histogram":
        return _histogram_conflict(arguments) or _weights_conflict(arguments)
    if columns > 1:
        return "give --column once"
    if arguments.command == "bincount":
        if arguments.bytes and (columns or arguments.weights):
            return "--bytes takes no --column or --weights"
        return _weights_conflict(arguments)
    if arguments.command == "groupby" and not columns and set(arguments.reduce or []) - {"count"}:
        return f"--reduce {','.join(arguments.reduce)} needs --column"
    return _groupby_conflict(arguments) if arguments.command == "groupby" else None


def _groupby_conflict(arguments: argparse.Namespace) -> str | None:
    asked = set(arguments.reduce or ["sum"]) if arguments.column else set()
    has_spread = bool(asked & {"var", "std"})
    if arguments.weights and (has_spread or not asked & {"sum", "mean"}):
        return "--weights applies to the sum or mean of a --column, and not beside var or std"
    return "--ddof applies to --reduce var or std" if arguments.ddof is not None and not has_spread else None


def _weights_conflict(arguments: argparse.Namespace) -> str | None:
    needs_weights = arguments.places is not None or arguments.dtype
    return "--places and --dtype apply to --weights" if needs_weights and not arguments.weights else None


def _histogram_conflict(arguments: argparse.Namespace) -> str | None:
    axes = max(len(arguments.column), 1)
    bins, ranges = arguments.bins or [10], arguments.range or []
    if axes > 2:
        return "give --column once or twice"
    if max(len(bins), len(ranges)) > axes:
        return "give --bins and --range once, or once for each --column"
    if math.prod((bins * axes)[:axes]) > MOST_BINS:
        return f"the most bins in all is {MOST_BINS:,}"
    if any(low >= high for low, high in ranges):
        return "--range needs LO below HI"
    if arguments.log and any(low <= 0 for low, _ in ranges):
        return "--log needs a --range above 0"
    return None


def _whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if re.fullmatch(r"[0-9]{1,19}", text) and least <= int(text) <= most:
            return int(text)
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number from {least} to {most}')

    return parse


def _finite(text: str) -> float:
    try:
        if math.isfinite(float(text)):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'"{text}" is not a finite number, such as -1.5')


def _reductions(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    for name in set(names).difference(_REDUCE_CHOICES):
        raise argparse.ArgumentTypeError(f'"{name}" is not one of {", ".join(_REDUCE_CHOICES)}')
    return names


def _delimiter(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise argparse.ArgumentTypeError('give one ASCII character other than a quote, or "tab" or "space"')
    return mark


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(f'"{name}" is not an encoding; try cp1252 or utf-16') from None
    return name


def _picture(path: str) -> str:
    if not path.lower().endswith((".png", ".svg")):
        raise argparse.ArgumentTypeError(f'"{path}" must end in .png or .svg')
    return path
