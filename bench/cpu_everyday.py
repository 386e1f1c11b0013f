"""Time everyday jobs on one thread beside NumPy, and print one JSON object for each case.

Usage: python bench/cpu_everyday.py [ROW...], where a row is D1 to D7, or uneven. Without any, all are run.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import cpu_jobs as jobs
import numpy as np
from cpu_harness import Array, Call, Case, least_milliseconds, make_keys, report
from cpu_inputs import LAYOUTS, SPECIAL, WIDE, Shape, filled_in, make_array, make_values, sparse_keys

import samebits

SIZES = (10**4, 10**5, 10**6, 10**7)
FLOATS = (np.float32, np.float64)
# Every bar allows a call this much on top.
CALL_MILLISECONDS = 0.005

View = tuple[Shape, str, jobs.Axis]
# A case, and how many times its fastest peer's time it may take.
Cases = Iterator[tuple[Case, float]]

FEW_VIEWS: list[View] = [
    ((-1,), "dense", None),
    ((-1, -1), "cropped", 0),
    ((-1, -1), "transposed", 0),
    ((-1, 16, 14, 14), "dense", (0, 2, 3)),
    ((-1, 3), "dense", 1),
    ((-1, 100), "dense", 1),
    ((10, -1), "dense", 0),
]
VIEWS: list[View] = [
    *FEW_VIEWS,
    *[((-1, -1), layout, None) for layout in ("cropped", "transposed")],
    *[((-1, -1), layout, 1) for layout in ("cropped", "transposed")],
    *[((-1, -1, -1), layout, 1) for layout in ("cropped", "transposed")],
    ((-1, 64, 7, 7), "dense", (0, 2, 3)),
    ((-1, 3, 56, 56), "dense", (0, 2, 3)),
    *[((-1, width), "dense", 1) for width in (10, 33, 511)],
    *[((-1, width), "dense", 0) for width in (3, 33, 511)],
    ((-1, 3), "transposed", 1),
]


def on_view(operation: str, kind: str, dtype: type, view: View, count: int, skip_nan: bool = False) -> Case:
    shape, layout, axis = view
    x = make_array(kind, dtype, filled_in(shape, count), layout)
    name = f"{operation}, {kind} {x.dtype}, {layout} {x.shape} over {axis}{', skip_nan' if skip_nan else ''}"
    return jobs.reduction(name, operation, x, axis, skip_nan)


def beside(case: Case, name: str, peer: Call) -> Case:
    case.peers = {name: peer}
    return case


def views(count: int) -> Cases:
    for dtype, view, operation in product(FLOATS, VIEWS, ("sum", "mean", "max", "argmax")):
        yield on_view(operation, "normal", dtype, view, count), 2


def special_values(count: int) -> Cases:
    for dtype, view, operation in product(FLOATS, FEW_VIEWS, ("sum", "mean", "max", "argmax")):
        clean = on_view(operation, "normal", dtype, view, count).ours
        for kind in SPECIAL:
            yield beside(on_view(operation, kind, dtype, view, count), "clean data", clean), 2
            if operation in ("sum", "max") and "NaN" in kind:
                yield on_view(operation, kind, dtype, view, count, skip_nan=True), 1


def wide_spreads(count: int) -> Cases:
    for dtype, kind in product(FLOATS, WIDE):
        for view in FEW_VIEWS:
            yield on_view("sum", kind, dtype, view, count), 8
        values = make_values(kind, dtype, count)
        for bins in 100, count // 16, count:
            name = f"scatter, {kind} {values.dtype}, {bins} bins"
            yield jobs.scatter(name, "sum", values, make_keys("uniform", bins, count), bins, "uniform"), 8


def histograms(count: int) -> Cases:
    for dtype, shape, weighted in product(FLOATS, [(-1, -1), (-1, 20, 30)], (False, True)):
        x = make_array("normal", dtype, filled_in(shape, count))
        dense = jobs.histogram("", x, 100, (-4, 4), x if weighted else None).ours
        for layout in "transposed", "cropped":
            view = LAYOUTS[layout](x)
            name = f"histogram, {x.dtype}, {layout} {x.shape}{', weighted' if weighted else ''}"
            yield (
                beside(jobs.histogram(name, view, 100, (-4, 4), view if weighted else None), "dense", dense),
                1.5,
            )


UNEVEN_EDGES: dict[str, Callable[[int], Array]] = {
    "sinh": lambda bins: np.sinh(np.linspace(-3, 5, bins + 1)),
    "geometric": lambda bins: np.geomspace(1e-6, 1e4, bins + 1),
    "random": lambda bins: np.r_[-np.inf, np.sort(make_values("normal", float, bins - 1)), np.inf],
}


def uneven_histograms(count: int) -> Cases:
    for kind, dtype, layout in [
        ("normal", np.float32, "dense"),
        ("normal", np.float64, "dense"),
        ("30% fill values", np.float32, "dense"),
        ("Gaussian tails", np.float32, "reversed"),
        ("p-values", np.float32, "dense"),
        ("90% zeros", np.float32, "dense"),
        ("lognormal", np.int32, "every other"),
        ("whole numbers", np.int64, "dense"),
    ]:
        x = make_array(kind, dtype, (count,), layout)
        for spacing, bins in product(UNEVEN_EDGES, (9, 1300, 20_000)):
            name = f"histogram, {kind} {x.dtype}, {layout} {x.shape}, {bins} {spacing} bins"
            yield jobs.histogram(name, x, UNEVEN_EDGES[spacing](bins), None), 1.25


def accumulating(count: int) -> Cases:
    for dtype, width, per_bin in product((*FLOATS, np.int64), (1, 64), (1, 16, 1000)):
        values = make_array("normal", dtype, (count // width, width)[: 1 + (width > 1)])
        bins = max(1, len(values) // per_bin)
        keys = make_keys("uniform", bins, len(values))
        out = np.zeros((bins, *values.shape[1:]), dtype)
        case = jobs.scatter_into(f"accumulate, {values.dtype} {values.shape}, {bins} bins", values, keys, out)
        yield beside(case, "overwriting", partial(samebits.scatter, values, keys, out=out.copy())), 1.5


def small_batches(bins: int) -> Cases:
    """Here the size is that of the table."""
    keys = make_keys("uniform", bins, bins // 500)
    for dtype in *FLOATS, np.float16, np.int32, np.int64:
        values = make_values("normal", dtype, len(keys))
        batch = f"{len(keys)} {values.dtype} into {bins} bins"
        for layout in "dense", "every other":
            out = LAYOUTS[layout](np.zeros(bins, dtype))
            yield jobs.scatter_into(f"{batch}, {layout} out", values, keys, out), 10
        yield jobs.accumulator(f"{batch}, Accumulator", values, keys, bins), 10


def grouping(count: int) -> Cases:
    for shape, distinct in product(("uniform", "skewed"), (100, count // 100, count // 10, count)):
        keys = sparse_keys(make_keys(shape, distinct, count))
        yield jobs.groups(f"group_by, {count} of {distinct} sparse keys", keys, None, shape), 2
    keys = sparse_keys(np.arange(count))
    yield jobs.groups(f"group_by, {count} distinct sparse keys", keys, None, "distinct"), 2


ROWS: dict[str, Callable[[int], Cases]] = {
    "D1": views,
    "D2": special_values,
    "D3": wide_spreads,
    "D4": histograms,
    "D5": accumulating,
    "D6": small_batches,
    "D7": grouping,
    "uneven": uneven_histograms,
}


def compare(row: str, case: Case, factor: float) -> None:
    peers = least_milliseconds({"ours": case.ours, **case.peers})
    ours = peers.pop("ours")
    best = min(peers, key=peers.__getitem__)
    report(row, case, ours, peers, factor * peers[best] + CALL_MILLISECONDS, f"{factor:g} x {best}")


def use_one_quiet_thread() -> None:
    """NumPy warns of the NaN and infinities that these inputs hold on purpose."""
    samebits.set_num_threads(1)
    np.seterr(all="ignore")
    warnings.simplefilter("ignore", RuntimeWarning)


def main(rows: list[str]) -> None:
    if unknown := [row for row in rows if row not in ROWS]:
        sys.exit(f"{unknown[0]} is not a row; choose from {', '.join(ROWS)}")
    use_one_quiet_thread()
    for row, size in product(rows or ROWS, SIZES):
        for case, factor in ROWS[row](size):
            compare(row, case, factor)


if __name__ == "__main__":
    main(sys.argv[1:])
