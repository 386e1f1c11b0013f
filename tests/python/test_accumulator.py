import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
from backends import all_reduced, host
from generators import hard_values, randoms
from hypothesis import given
from hypothesis import strategies as st
from oracle import TYPES, assert_same_bits

import samebits
from samebits import Accumulator, Histogram, _devices

REDUCTIONS = ["sum", "mean", "count", "min", "max"]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@given(random=randoms, dtype=st.sampled_from(TYPES), row=st.sampled_from([(), (3,)]), skip_nan=st.booleans())
def test_any_split_gives_the_oracles_bits_and_the_same_bytes(backend, reduce, random, dtype, row, skip_nan):
    values, index = hard_values(random, dtype, (60, *row)), random.integers(0, 5, 60)
    whole = Accumulator((6, *row), dtype=dtype, reduce=reduce)
    parts = [whole.to(backend.device) for _ in range(3)]
    whole.add(values, index, skip_nan=skip_nan)
    shares = np.split(random.permutation(60), np.sort(random.integers(0, 61, 2)))
    for part, share in zip(parts, shares, strict=True):
        part.add(backend.put(values[share]), backend.put(index[share]), skip_nan=skip_nan)

    assert sum(parts).to_bytes() == all_reduced(parts).to_bytes() == whole.to_bytes()
    out = np.float64 if reduce == "sum" and dtype.kind in "iu" else None
    expected = oracle.scatter(values, index, 6, reduce, skip_nan=skip_nan, dtype=out)
    assert_same_bits(backend.get(sum(parts).result(dtype=out)), expected)


def test_every_library_feeds_it(library):
    totals = Accumulator(2, dtype="float32", device=library.device)
    totals.add(library.put(np.float32([2**24, 1, 5, 1])), library.put(np.int32([0, 0, 1, 0])))
    assert host(totals.result()).tolist() == [2**24 + 2, 5]
    counts = Histogram([0, 1, 4], device=library.device)
    counts.fill(library.put(np.float32([0.5, 2, 3])), weights=library.put(np.float32([2**60, 3, 1])))
    assert host(counts.result()).tolist() == [2**60, 4]


def test_host_batches_of_any_layout_feed_any_device(device):
    totals = Accumulator(3, dtype=np.float64, device=device)
    totals.add(np.arange(6.0)[::-2], np.broadcast_to(np.int8(2), 3))
    totals.add([], [])
    totals.add([0.5], [0])
    assert host(totals.result()).tolist() == [0.5, 0, 9]


@pytest.mark.cuda
def test_batches_and_states_may_come_from_another_stream():
    torch = pytest.importorskip("torch")
    totals = Accumulator(1, dtype=torch.float32, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        values = torch.zeros(3, device="cuda")
        torch.cuda._sleep(50_000_000)
        values += 2
        totals.add(values)
        values.zero_()
        state = torch.from_dlpack(totals.state(totals.layout()))
        torch.cuda._sleep(50_000_000)
        totals.set_state(state + state, totals.layout())
    assert torch.from_dlpack(totals.result()).tolist() == [12]


@pytest.mark.cuda
def test_nothing_leaves_the_gpu_unasked():
    on_host = Accumulator(1, dtype=np.float64)
    with pytest.raises(ValueError, match="arrays are on cuda:0, but the accumulator is on cpu"):
        on_host.add(_devices.to_device(np.ones(2), "cuda"))
    with pytest.raises(ValueError, match="move one with to"):
        on_host += on_host.to("cuda")


def test_a_batch_that_raises_adds_nothing(device):
    totals = Accumulator(3, dtype=np.float64, device=device)
    totals.add([1.0], [0])
    before = totals.to_bytes()
    with pytest.raises(IndexError, match=r"index\[1\] is 3"):
        totals.add([1e300, 2.0], [0, 3])
    with pytest.raises(TypeError, match="is float32, but the accumulator takes float64"):
        totals.add(np.float32([1]), [0])
    with pytest.raises(ValueError, match="needs an index"):
        totals.add([1.0])
    with pytest.raises(ValueError, match="only a count"):
        totals.add(None, [0])
    assert totals.to_bytes() == before


def test_a_count_needs_no_values(device):
    counts = Accumulator(3, dtype=np.float64, reduce="count", device=device)
    counts.add(None, [1, -2, 1, 3], on_bad_index="drop")
    counts.add([np.nan, 1], [0, 2], skip_nan=True)
    assert_same_bits(host(counts.result()), np.int64([0, 2, 1]))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Accumulator(-1, dtype=float), ValueError, "size"),
        (lambda: Accumulator(2**41, dtype=float), ValueError, "2\\^40"),
        (lambda: Accumulator(2.0, dtype=float), TypeError, "size"),
        (lambda: Accumulator(2, dtype=complex), TypeError, "complex"),
        (lambda: Accumulator(2, dtype=float, reduce="argmax"), ValueError, 'not "argmax"'),
        (lambda: Accumulator(2, dtype=float, device="tpu"), ValueError, "tpu"),
        (
            lambda: Accumulator(2, dtype=float, reduce="max").result(dtype="float32"),
            TypeError,
            "keeps the type",
        ),
        (lambda: Accumulator(2, dtype=float) + Accumulator(3, dtype=float), ValueError, "shapes differ"),
        (lambda: Accumulator(2, dtype=float) + Histogram([0, 1]), ValueError, "cannot merge"),
        (lambda: Accumulator(2, dtype=float) + 1, TypeError, "unsupported operand"),
        (lambda: Histogram(), ValueError, "1 to 8"),
        (lambda: Histogram(10), ValueError, "linspace"),
        (lambda: Histogram([0, 2**53 + 1]), ValueError, "subtract an offset"),
        (lambda: Histogram([0, 1]) + Histogram([0, 2]), ValueError, "edges on axis 0 differ"),
        (lambda: Histogram([0, 1]).fill([1], [1]), ValueError, "given 2 arrays"),
    ],
)
def test_mistakes_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_copies_and_pickles_are_independent(device):
    totals = Accumulator(1, dtype=np.int8, device=device)
    totals.add(np.int8([100, 100]))
    copies = [totals.copy(), copy.copy(totals), copy.deepcopy(totals), pickle.loads(pickle.dumps(totals))]
    totals += totals
    assert [(each.device, host(each.result()).item()) for each in copies] == [(totals.device, 200)] * 4
    assert host(totals.result()).item() == 400


def test_threads_may_share_one(device):
    totals, other = (Accumulator(20_000, dtype=np.float64, device=device) for _ in range(2))

    def add_and_take_back(exponent):
        totals.add([2.0**exponent, 1], [0, 0])
        other.copy().__iadd__(totals)
        totals.add([-(2.0**exponent)], [0])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_and_take_back, range(-400, 400, 20)))
    assert host(totals.result())[0] == 40


@given(random=randoms, axes=st.integers(1, 3), dtype=st.sampled_from([np.float32, np.float64, np.int16]))
def test_a_histogram_has_numpys_bins(backend, random, axes, dtype):
    edges = [np.linspace(-2, 2.2, 8, dtype=np.float32), np.linspace(-1, 1, 11), [-np.inf, 0, 0, 1, 5]][:axes]
    sample = [random.choice([*along, *random.normal(0, 2, 9)][1:], 200).astype(dtype) for along in edges]
    counts = Histogram(*edges, device=backend.device)
    for share in (slice(70), slice(70, None)):
        counts.fill(*(backend.put(along[share]) for along in sample))
    expected = np.histogramdd([along.astype(np.float64) for along in sample], counts.edges)[0]
    assert_same_bits(backend.get(counts.result()), expected.astype(np.int64))
    assert backend.get(counts.result(outside=True)).sum() == 200


def test_a_histograms_bytes_do_not_depend_on_how_weights_were_spelled(device):
    counted, narrow, whole = (Histogram([0, 1, 4], device=device) for _ in range(3))
    counted.fill([0.5, 9])
    narrow.fill([2], weights=np.float32([0.75]))
    whole.fill([9, 2, 0.5], weights=[1, 0.75, 1])
    assert (counted + narrow).to_bytes() == all_reduced([counted, narrow]).to_bytes() == whole.to_bytes()
    assert (counted.weighted, all_reduced([counted, counted]).weighted, whole.weighted) == (
        False,
        False,
        True,
    )


def test_a_state_that_does_not_fit_is_refused(device):
    totals = Accumulator(2, dtype=np.float64, device=device)
    early = totals.layout()
    totals.add([1.0], [0])
    layout, before = totals.layout(), totals.to_bytes()
    state = host(totals.state(layout))
    with pytest.raises(ValueError, match="does not cover"):
        totals.state(early)
    with pytest.raises(ValueError, match="must be the maximum"):
        totals.state(layout[:3])
    with pytest.raises(ValueError, match="state has shape"):
        totals.set_state(state[1:], layout)
    with pytest.raises(TypeError, match="must be int64"):
        totals.set_state(state / 1, layout)
    with pytest.raises(ValueError, match="fewer than 2\\^21"):
        totals.set_state(state * 2**21, layout)
    shifted = Accumulator(2, dtype=np.float64)
    shifted.add([2.0**64], [0])
    with pytest.raises(ValueError, match="made with this layout"):
        totals.set_state(shifted.state(shifted.layout()), layout)
    assert totals.to_bytes() == before


def test_a_state_may_arrive_unaligned_as_from_a_network(device):
    totals = Accumulator(1, dtype=np.float64, device=device)
    totals.add([0.1])
    packet = b"!" + (3 * host(totals.state(totals.layout()))).tobytes()
    totals.set_state(np.frombuffer(packet, np.int64, offset=1), totals.layout())
    assert host(totals.result()).tolist() == [3 * 0.1]


def test_the_most_states_add_without_losing_a_carry_or_a_flag(device):
    totals = Accumulator(4, dtype=np.int32, device=device), Accumulator(4, dtype=np.float32, device=device)
    totals[0].add(np.int32([-(2**31), 2**31 - 1, -1, 0]), [0, 1, 2, 3])
    totals[1].add(np.float32([np.nan, np.inf, -np.inf, -3]), [0, 1, 2, 3])
    for each in totals:
        expected = host(each.result()) * (2**21 - 1)
        each.set_state(host(each.state(each.layout())) * (2**21 - 1), each.layout())
        assert_same_bits(host(each.result()), expected)


def test_real_data_in_batches_matches_one_call(data_dir, device):
    rows, _, values = np.loadtxt(data_dir / "cryg2500.mtx", comments="%")[1:].T
    index = rows.astype(np.int64) - 1
    totals = Accumulator(2500, dtype=np.float64, device=device)
    for start in range(0, len(index), 1000):
        totals.add(values[start : start + 1000], index[start : start + 1000])
    assert_same_bits(host(totals.result()), samebits.scatter(values, index, 2500))
    assert_same_bits(host(totals.result()), oracle.scatter(values, index, 2500))
