import pickle

import numpy as np
import oracle
import pytest
from oracle import assert_same_bits

import samebits

INDEX = np.array([3, 0, 3, 1, 3])
ROWS = np.array([[1e30, 1], [2, 3], [7, 5], [6, 7], [-1e30, 9]], np.float32)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_groups_give_what_their_index_gives(library, reduce):
    groups = samebits.Groups(library.put(INDEX), 6)
    assert_same_bits(library.scatter(ROWS, groups, reduce=reduce), oracle.scatter(ROWS, INDEX, 6, reduce))


def test_groups_serve_any_axis_and_a_gather(backend, strategy):
    groups = samebits.Groups(backend.put(INDEX))
    assert_same_bits(backend.scatter(ROWS.T, groups, axis=1), oracle.scatter(ROWS.T, INDEX, 4, axis=1))
    gather = np.array([1, 1, 2, 0, 3])
    assert_same_bits(backend.scatter(ROWS, groups, gather=gather), oracle.scatter(ROWS[gather], INDEX, 4))


def test_groups_go_wherever_an_index_does(backend):
    groups = samebits.Groups(backend.put(INDEX), 5)
    assert backend.bincount(groups, np.arange(5.0)).tolist() == [1, 3, 0, 6, 0]
    keys, sums = backend.group_by(groups, np.arange(5))
    assert (keys.tolist(), sums.tolist()) == ([0, 1, 3], [1, 3, 6])
    totals = samebits.Accumulator((5, 2), dtype="float32", device=backend.device)
    totals.add(backend.put(ROWS), groups)
    assert_same_bits(backend.get(totals.result()), oracle.scatter(ROWS, INDEX, 5))


def test_changing_the_index_afterwards_changes_nothing():
    index = INDEX.copy()
    groups = samebits.Groups(index)
    index[:] = 0
    assert samebits.bincount(groups).tolist() == [1, 1, 0, 3]


def test_offsets_name_runs_of_slices(backend):
    groups = samebits.Groups.from_offsets(backend.put([0, 2, 2, 5]))
    assert (len(groups), groups.size, groups.device.split(":")[0]) == (5, 3, backend.device)
    assert backend.scatter(np.arange(5), groups).tolist() == [1, 0, 9]


def test_groups_survive_pickling():
    groups = pickle.loads(pickle.dumps(samebits.Groups(INDEX, 6)))
    assert samebits.bincount(groups).tolist() == [1, 1, 0, 3, 0, 0]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (
            lambda put: samebits.Groups(put(INDEX), 3),
            IndexError,
            r"index\[0\] is 3, outside 0..2; raise size",
        ),
        (lambda put: samebits.Groups(put(ROWS[0])), TypeError, "index"),
        (lambda put: samebits.Groups(put([[0]])), ValueError, "index"),
        (lambda put: samebits.Groups.from_offsets(put([0, 2, 1])), ValueError, "must not decrease"),
        (
            lambda put: samebits.scatter(put(ROWS[:4]), samebits.Groups(put(INDEX))),
            ValueError,
            "for 5 slices",
        ),
        (lambda put: samebits.scatter(put(ROWS), samebits.Groups(put(INDEX)), 9), ValueError, "4 groups"),
    ],
)
def test_bad_groups_are_named(backend, call, error, text):
    with pytest.raises(error, match=text):
        call(backend.put)


@pytest.mark.cuda
def test_groups_of_another_device_are_refused():
    with pytest.raises(ValueError, match=r"(?i)cpu"):
        samebits.scatter(samebits._devices.to_device(ROWS, "cuda"), samebits.Groups(INDEX))
