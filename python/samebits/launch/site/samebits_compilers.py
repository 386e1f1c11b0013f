"""Makes the GPU compilers inside Python keep their PTX, and choose the same kernels in every process."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any


def _take_first_triton_config(autotuner: Any) -> None:
    """Each config still runs once, so one that does not fit is passed over. All the others tie."""

    def tie(launch: Callable[[], None], **_: object) -> list[float]:
        launch()
        return [1.0, 1.0, 1.0]

    def hold(name: str, value: object) -> None:
        setattr(autotuner.Autotuner, name, property(lambda _: value, lambda _, __: None))

    hold("do_bench", tie)
    # Real times on disk would choose again, and ours would mislead later runs.
    hold("cache_results", False)


def _give_numba_line_information(dispatcher: Any) -> None:
    """A cubin with line information holds its PTX. So does one built for debugging."""
    build = dispatcher._Kernel.__init__

    @functools.wraps(build)
    def with_lines(*arguments: Any, **options: Any) -> None:
        build(*arguments, **{**options, "lineinfo": not options.get("debug")})

    dispatcher._Kernel.__init__ = with_lines


def _give_warp_line_information(config: Any) -> None:
    config.lineinfo = True


_CHANGES = {
    "triton.runtime.autotuner": _take_first_triton_config,
    "numba.cuda.dispatcher": _give_numba_line_information,
    "warp.config": _give_warp_line_information,
}


def _change(name: str) -> None:
    try:
        _CHANGES[name](sys.modules[name])
    except AttributeError as error:
        print(
            f"samebits: this version of {name} is unknown, so its kernels may vary: {error}", file=sys.stderr
        )


def watch(after_import: Callable[[str, Callable[[], None]], None]) -> None:
    for name in _CHANGES:
        after_import(name, functools.partial(_change, name))
