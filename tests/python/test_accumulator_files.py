"""Saved files, against a writer that follows docs/file-format.md and shares no code with the package."""

import os
import struct
import zlib
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from samebits import Accumulator, Histogram

FIXTURES = Path(__file__).parents[1] / "accumulator" / "version-1"
SUM, MEAN, COUNT, MIN, MAX = range(5)
VAR, STD = 10, 11
INT8, INT64, UINT8, FLOAT32, FLOAT64 = 1, 4, 5, 11, 12


def file_of(*parts, kind=0, reduce=SUM, dtype=FLOAT64, shape=(1,), version=3):
    body = struct.pack(f"<4B{len(shape)}q", kind, reduce, dtype, len(shape), *shape) + b"".join(parts)
    start = b"\x89SBITS\r\n" + struct.pack("<IQ", version, 20 + len(body) + 4) + body
    return start + struct.pack("<I", zlib.crc32(start))


def in_version(contents, version):
    start = contents[:8] + struct.pack("<I", version) + contents[12:-4]
    return start + struct.pack("<I", zlib.crc32(start))


def table(first=0, limbs=(), flags=(), words=()):
    planes = np.uint64(words).tobytes() + np.uint32(flags).tobytes() + np.int32(limbs).tobytes()
    return struct.pack("<II", first, len(limbs)) + planes


def table_of_sums(totals, flags=None, counts=(), unit_exponent=-1074):
    rest = [int(Fraction(total) * 2**-unit_exponent) for total in totals]
    planes = []
    while any(rest):
        planes.append([(number + 2**31) % 2**32 - 2**31 for number in rest])
        rest = [(number - limb) >> 32 for number, limb in zip(rest, planes[-1], strict=True)]
    first = next((at for at, plane in enumerate(planes) if any(plane)), 0)
    return table(first, planes[first:] or [[0] * len(totals)], flags or [0] * len(totals), counts)


def test_the_version_1_files_follow_the_specification_and_still_open():
    mean = table_of_sums([Fraction(1e100) + 3, -0.1, 0, 0, 0], [0, 0, 1, 2, 0], [2, 1, 1, 2, 0])
    least = table(words=[0x80000000, 0xC0200000, 0xFFFFFFFF, 0])
    weights = table_of_sums([0.5, 7, -1, 2, 8]), table_of_sums([0.25, 25, 1, 4, 64])
    for name, kind, expected in [
        ("mean-float64", Accumulator, file_of(mean, reduce=MEAN, shape=(5,))),
        ("min-float32", Accumulator, file_of(least, reduce=MIN, dtype=FLOAT32, shape=(4,))),
        (
            "weighted-histogram",
            Histogram,
            file_of(struct.pack("<3d", 0, 1, 4), *weights, kind=2, reduce=COUNT, dtype=INT64, shape=(2,)),
        ),
    ]:
        assert (FIXTURES / f"{name}.sb").read_bytes() == in_version(expected, 1)
        assert kind.load(FIXTURES / f"{name}.sb").to_bytes() == expected


@pytest.mark.parametrize(
    ("name", "reduce", "dtype", "unit_exponent", "ddof", "bins", "result"),
    [
        (
            "var-float64",
            VAR,
            FLOAT64,
            -1074,
            1,
            [[1e16, 1e16 + 2, 1e16 + 4], [-0.5], []],
            [4, np.nan, np.nan],
        ),
        ("std-int8", STD, INT8, 0, 0, [[-100, -94]], [3]),
    ],
)
def test_the_version_2_files_follow_the_specification_and_still_open(
    name, reduce, dtype, unit_exponent, ddof, bins, result
):
    sums, squares = ([sum(Fraction(x) ** power for x in values) for values in bins] for power in (1, 2))
    expected = file_of(
        struct.pack("<q", ddof),
        table_of_sums(sums, counts=[len(values) for values in bins], unit_exponent=unit_exponent),
        table_of_sums(squares, unit_exponent=2 * unit_exponent),
        reduce=reduce,
        dtype=dtype,
        shape=(len(bins),),
    )
    path = FIXTURES.with_name("version-2") / f"{name}.sb"
    assert path.read_bytes() == in_version(expected, 2)
    assert Accumulator.load(path).to_bytes() == expected
    np.testing.assert_array_equal(Accumulator.load(path).result(), result)


def test_what_cancelled_or_met_a_nan_leaves_no_trace(device):
    totals = Accumulator(4, dtype=np.float32, device=device)
    totals.add(np.float32([1e30, -0.75, -1e30, 1e-30, np.inf, -np.inf, 7, -np.inf]), [0, 0, 0, 1, 1, 1, 2, 2])
    expected = table_of_sums([-0.75, 0, 0, 0], [0, 1, 4, 0], unit_exponent=-149)
    assert totals.to_bytes() == file_of(expected, dtype=FLOAT32, shape=(4,))


def test_integers_and_counts_follow_the_specification(device):
    sums, greatest = (Accumulator(2, dtype=np.int8, reduce=each, device=device) for each in ("sum", "max"))
    for totals in (sums, greatest):
        totals.add(np.int8([-100, -100]), [1, 1])
    assert sums.to_bytes() == file_of(table_of_sums([0, -200], unit_exponent=0), dtype=INT8, shape=(2,))
    assert greatest.to_bytes() == file_of(table(words=[0, 28]), reduce=MAX, dtype=INT8, shape=(2,))
    counts = Histogram([-0.0, 1], device=device)
    counts.fill([1, 1, 2])
    parts = struct.pack("<2d", 0, 1), table(words=[2, 0, 1, 0])
    assert counts.to_bytes() == file_of(*parts, kind=1, reduce=COUNT, dtype=INT64)


@pytest.mark.parametrize("path", sorted(FIXTURES.parent.glob("version-*/*.sb")), ids=lambda path: path.stem)
def test_every_older_file_opens_whole_and_is_saved_in_the_newest_version(path):
    kind = Histogram if path.read_bytes()[20] in (1, 2) else Accumulator
    assert kind.load(path).to_bytes() == in_version(path.read_bytes(), 3)


def test_weights_follow_the_specification(device):
    totals = Accumulator(2, dtype=np.int8, reduce="mean", weight_dtype=np.float32, device=device)
    totals.add(np.int8([-100, 7]), [1, 1], weights=np.float32([0.25, 2]))
    weights = table_of_sums([0, 2.25], counts=[0, 2], unit_exponent=-149)
    products = table_of_sums([0, -11], unit_exponent=-149)
    expected = file_of(bytes([FLOAT32]), weights, products, kind=3, reduce=MEAN, dtype=INT8, shape=(2,))
    assert totals.to_bytes() == expected


def spread_file(count, total, squares):
    sums = table_of_sums([total], counts=[count], unit_exponent=0)
    return file_of(bytes(8), sums, table_of_sums([squares], unit_exponent=0), reduce=VAR, dtype=INT64)


def test_the_least_possible_sum_of_squares_is_a_variance_of_zero():
    assert Accumulator.from_bytes(spread_file(2, 10, 50)).result().tolist() == [0]


ONE = table(33, [[1]], [0])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (file_of(ONE, version=4), "format version 4, newer than version 3"),
        (file_of(ONE)[:-1], "is cut short"),
        (file_of(ONE) + b"\n", "is damaged"),
        (file_of(ONE)[:-4] + bytes(4), "checksum"),
        (file_of(ONE).replace(b"\r\n", b"\n"), "not a saved samebits accumulator"),
        (file_of(ONE, shape=(2**40,)), "claims more than it holds"),
        (file_of(ONE, shape=(2**62, 4)), "limit of 2\\^40"),
        (file_of(ONE, kind=1, reduce=COUNT, dtype=INT64, shape=(2**39,)), "claims more than it holds"),
        (file_of(ONE, ONE), "holds more than its header claims"),
        (file_of(ONE, kind=4), "kind is unknown"),
        (file_of(ONE, dtype=13), "element types"),
        (file_of(ONE, reduce=200), "keeps a sum"),
        (file_of(table(68, [[1]], [0])), "window is out of range"),
        (file_of(table(67, [[2**31 - 1]], [0])), "2\\^62 terms"),
        (file_of(table(33, [[1], [0]], [0])), "not the narrowest"),
        (file_of(table(33, [[1]], [1])), "has a total"),
        (file_of(table(0, [[0]], [6])), "flags"),
        (file_of(table(0, [[0]], [1]), dtype=INT64), "flags"),
        (file_of(table(words=[2**63]), reduce=COUNT), "2\\^62 terms"),
        (file_of(table(words=[256]), reduce=MAX, dtype=INT8), "no value of its type"),
        (spread_file(2, 10, 49), "too small for its sum"),
        (spread_file(3, 3 * 2**40 + 1, 3 * 2**80 + 2**41), "too small for its sum"),
        (spread_file(2, 0, -1), "negative sum of squares"),
        (spread_file(1, 3, 10), "too large for its count"),
        (spread_file(0, 0, 1), "too large for its count"),
        (spread_file(2, 0, 2**128), "too large for its type"),
        (file_of(table(0, [[-1]], [0]), dtype=UINT8), "negative sum of unsigned"),
        (file_of(table(0, [[256]], [0], [2]), reduce=MEAN, dtype=INT8), "mean outside the range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(tmp_path, contents, message):
    path = tmp_path / "bad.sb"
    path.write_bytes(contents)
    with pytest.raises(ValueError, match=f"bad.sb.*{message}"):
        Accumulator.load(path)


def test_files_round_trip_between_devices(tmp_path, device):
    totals = Histogram([0, 1, 2], device=device)
    totals.fill([0.5, 1.5], weights=[0.1, 1e-300])
    totals.save(tmp_path / "größe.sb")
    assert (tmp_path / "größe.sb").read_bytes() == totals.to_bytes()
    assert Histogram.load(str(tmp_path / "größe.sb")).result().tolist() == [0.1, 1e-300]
    assert Histogram.from_bytes(bytearray(totals.to_bytes()), device=device).device == totals.device


def test_what_the_system_refuses_is_an_os_error(tmp_path):
    totals = Accumulator(1, dtype=float)
    with pytest.raises(FileNotFoundError, match="absent"):
        Accumulator.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=r"absent/totals\.sb"):
        totals.save(tmp_path / "absent" / "totals.sb")
    with pytest.raises(IsADirectoryError):
        totals.save(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    for use in (totals.save, Accumulator.load):
        with pytest.raises(ValueError, match="pipe is not a regular file"):
            use(tmp_path / "pipe")
    assert [path.name for path in tmp_path.iterdir()] == ["pipe"]
