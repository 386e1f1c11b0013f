"""Runs tasks on several threads, a few ahead of the one whose result is wanted."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from samebits.cli._errors import UserError

_Result = TypeVar("_Result")


def results_in_order(tasks: Iterable[Callable[[], _Result]], threads: int) -> Generator[_Result, None, None]:
    """With one thread, that is the caller's own."""
    if threads == 1:
        yield from (task() for task in tasks)
        return
    waiting: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            try:
                waiting.append(pool.submit(task))
            except RuntimeError as error:
                raise UserError(
                    "cannot start a thread; set SAMEBITS_NUM_THREADS=1, "
                    "or raise the limits on processes and memory (ulimit -u, ulimit -v)"
                ) from error
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
