"""From parsed arguments to a printed result."""

import math
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from samebits._terminal import tell
from samebits.cli import _machine, _saved
from samebits.cli._arguments import REDUCTIONS
from samebits.cli._demo import demo
from samebits.cli._edges import histogram_edges
from samebits.cli._errors import UserError
from samebits.cli._input.marks import LateCommaError
from samebits.cli._input.reader import Reader
from samebits.cli._input.request import Batch, Column, Dialect
from samebits.cli._input.sources import STANDARD_INPUT, Source
from samebits.cli._output.formats import print_report
from samebits.cli._progress import Progress
from samebits.cli._summaries.groups import GroupSummary
from samebits.cli._summaries.reducer import Job
from samebits.cli._summaries.summary import Summary
from samebits.cli._summaries.sums import Bins
from samebits.cli._targets import check_targets, write_target

_BYTES_PER_BATCH = 8 << 20


def run(arguments: Namespace) -> None:
    _machine.thread_count()  # Fails at once if the setting is faulty.
    if arguments.command == "info":
        print_report(_machine.info(), arguments.format)
        return
    if arguments.command == "demo":
        print_report(demo(arguments), arguments.format)
        return
    check_targets(arguments)
    summary = _saved.merged(arguments.files) if arguments.command == "merge" else _read(arguments)
    if arguments.plot and summary.job.command in REDUCTIONS:
        raise UserError(f"a {summary.job.command} is one number, so there is nothing to --plot")
    if arguments.save:
        write_target(arguments.save, _saved.to_bytes(summary))
    try:
        report = summary.report()
    except OverflowError as error:
        raise UserError(f"{error}; numbers near 1e300 cannot be combined with long decimals") from None
    _warn(report.warnings)
    if arguments.plot and report.chart:
        from samebits.cli._output.plots import draw  # Matplotlib is slow to load

        picture, warnings = draw(report.chart, arguments.plot[-3:].lower(), arguments.log_counts)
        write_target(arguments.plot, picture)
        _warn(warnings)
    print_report(report, arguments.format)


def _read(arguments: Namespace) -> Summary:
    warnings: dict[str, str] = {}
    with ExitStack() as cleanup:
        # Once the bar has gone, and before an error, which a warning may explain.
        cleanup.callback(_warn, warnings.values())
        progress = Progress()
        cleanup.callback(progress.close)
        sources = _sources(arguments, cleanup, progress.advance)
        device = _machine.chosen_device(arguments.device, _total_size(sources))
        cleanup.enter_context(_machine.working_on(device))
        if arguments.command == "bincount" and arguments.bytes:
            summary = Summary(Job("bincount", bytes=True), Bins(max(arguments.minlength, 256), device))
            progress.start("counting", _total_size(sources))
            summary.fill(_byte_batches(sources))
            summary.names = ["byte"]
            return summary

        finds_range = arguments.command == "histogram" and not arguments.range
        for source in sources:
            source.inspect(read_twice=finds_range)
        reader = Reader(sources, _dialect(arguments), _columns(arguments), warnings)
        while True:
            try:
                progress.start("finding the range", _total_size(sources) if finds_range else None)
                summary = _empty_summary(arguments, reader, device)
                progress.start("reading", _total_size(sources))
                summary.fill(reader.batches())
            except LateCommaError:
                if _total_size(sources) is None:  # A pipe cannot be read again.
                    raise
            else:
                summary.names, summary.currencies = reader.names, reader.currencies
                return summary


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}")


def _sources(arguments: Namespace, cleanup: ExitStack, advance: Callable[[int], None]) -> list[Source]:
    if not arguments.files and sys.stdin is not None and sys.stdin.isatty():
        raise UserError(f"name a file, or pipe one in; see samebits {arguments.command} --help")
    if arguments.files.count(STANDARD_INPUT) > 1:
        raise UserError("standard input (-) can be read only once")
    sources = []
    for path in arguments.files or [STANDARD_INPUT]:
        if path == STANDARD_INPUT or not os.path.isdir(path) or vars(arguments).get("bytes"):
            sources.append(Source(path, cleanup, advance))
            continue
        from samebits.cli._input.folders import files_in  # Slow to load

        sources += [Source(file, cleanup, advance, partition) for file, partition in files_in(path).items()]
    return sources


def _total_size(sources: list[Source]) -> int | None:
    sizes = [source.size for source in sources if source.size is not None]
    return sum(sizes) if len(sizes) == len(sources) else None


def _byte_batches(sources: list[Source]) -> Iterator[Batch]:
    for source in sources:
        with source.blamed(), ExitStack() as cleanup:
            stream = source.open_bytes(cleanup)
            while block := stream.read(_BYTES_PER_BATCH):
                source.advance(len(block))
                yield Batch(len(block), [], [np.frombuffer(block, np.uint8)], None, None)


def _dialect(arguments: Namespace) -> Dialect:
    if arguments.decimal and arguments.decimal == arguments.thousands:
        raise UserError("--thousands and --decimal must differ")
    return Dialect(
        delimiter=arguments.delimiter,
        quotes=arguments.quotes,
        encoding=arguments.encoding,
        skip=arguments.skip,
        header=arguments.header,
        skip_footer=arguments.skip_footer,
        decimal=arguments.decimal or {",": ".", ".": ","}.get(arguments.thousands),
        thousands=arguments.thousands,
        missing=tuple(arguments.missing),
        skip_nan=arguments.skip_nan,
    )


def _columns(arguments: Namespace) -> list[Column]:
    """Keys or coordinates, any weights of a sum or mean, and then any column that is summed."""
    selectors = arguments.column or [None]
    weights = [Column(arguments.weights, "--weights", "value", arguments.places)] if arguments.weights else []
    if arguments.command == "histogram":
        return [*(Column(selector, "--column", "coordinate") for selector in selectors), *weights]
    if arguments.command == "bincount":
        return [Column(selectors[0], "--column", "index", 0), *weights]
    keys = [Column(selector, "--key", "key") for selector in vars(arguments).get("key", [])]
    summed = arguments.column if keys else selectors
    return [
        *keys,
        *weights,
        *(Column(selector, "--column", "value", arguments.places) for selector in summed),
    ]


def _empty_summary(arguments: Namespace, reader: Reader, device: str) -> Summary:
    command = arguments.command
    if command == "groupby":
        asked = (arguments.reduce or ["sum"]) if arguments.column else []
        reductions = tuple(name for name in REDUCTIONS if name in asked)
    elif command in ("histogram", "bincount"):
        reductions = ("sum",) if arguments.weights else ()
    else:
        reductions = (command,)
    job = Job(
        command,
        reductions,
        arguments.places,
        arguments.dtype,
        command == "histogram" and arguments.log,
        weighted=bool(arguments.weights) and command not in ("histogram", "bincount"),
        ddof=arguments.ddof or 0,
    )
    if command == "groupby":
        return GroupSummary(job, device)
    if command != "histogram":
        return Summary(job, Bins(arguments.minlength if command == "bincount" else 1, device))
    edges = histogram_edges(arguments, reader)
    for axis, along in enumerate(edges):
        # A range that was found holds every value, even one that was rounded to find it.
        reader.columns[axis] = replace(reader.columns[axis], edges=along if arguments.range else along[1:-1])
    return Summary(job, Bins(math.prod(len(along) - 1 for along in edges), device, edges))
