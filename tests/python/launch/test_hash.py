"""The hash of `samebits diff` sees every bit and its position, and is the same on every device."""

import numpy as np
import pytest

from samebits import _core


def expected(data):
    words = np.frombuffer(data.tobytes() + bytes(-len(data) % 8), np.uint64)
    words = words ^ np.arange(1, len(words) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return int((words ^ words >> 31).view(np.int64).sum())


def on_cpu(data, threads=1):
    return _core.hash_on_cpu(data.ctypes.data, data.nbytes, threads)


DATA = np.random.default_rng(0).integers(256, size=2**25 + 2**20, dtype=np.uint8)
RANGES = [
    (start, size) for start in (0, 1, 4, 8) for size in (0, 1, 7, 8, 9, 16_385, 3 * 2**20 + 5, 2**25 + 99)
]


def test_any_flipped_bit_and_any_swap_changes_it():
    bits = np.packbits(np.eye(8 * 37, dtype=np.uint8), axis=1)
    assert len({on_cpu(row) for row in (*bits, np.zeros(37, np.uint8))}) == len(bits) + 1
    words = np.arange(40)
    assert len({on_cpu(np.roll(words, shift)) for shift in range(40)}) == 40


@pytest.mark.parametrize("threads", [1, 3])
def test_it_is_the_same_at_any_address_and_on_any_threads(threads):
    for start, size in RANGES:
        assert on_cpu(DATA[start : start + size], threads) == expected(DATA[start : start + size])


@pytest.mark.cuda
def test_a_gpu_gives_the_same_and_its_slots_can_be_used_again():
    torch = pytest.importorskip("torch")
    data, hashes = torch.from_numpy(DATA).cuda(), _core.GpuHashes(0, len(RANGES) + 1)
    requests = [
        each for slot, (start, size) in enumerate(RANGES) for each in (data.data_ptr() + start, size, slot)
    ]
    for _ in range(2):
        hashes.take(requests, 0)
        found = np.frombuffer(hashes.collect(len(RANGES) + 1), np.int64).tolist()
        assert found == [*(expected(DATA[start : start + size]) for start, size in RANGES), 0]
