import numpy as np
import pytest

import samebits

X, KEYS = np.ones(3), np.array([0, 1, 1])

# The function, its arguments and options, then the error and part of its message.
BAD_CALLS = [
    ("sum", [X, 1], {}, ValueError, "axis 1 is outside"),
    ("sum", [X, (0, -1)], {}, ValueError, "named twice"),
    ("sum", [X, 0.5], {}, TypeError, "axis is 0.5"),
    ("sum", [X], {"dtype": int}, TypeError, "cannot be stored as int64"),
    ("sum", [X], {"dtype": complex}, TypeError, "complex128"),
    ("sum", [np.full(3, 100)], {"dtype": "int8"}, OverflowError, "does not fit int8"),
    ("add_sum", [X, X[:2]], {}, ValueError, "b has shape"),
    ("add_sum", [X, KEYS], {}, TypeError, "convert one"),
    ("scatter", [X, X], {}, TypeError, "index must hold integers"),
    ("scatter", [X, KEYS[:2]], {}, ValueError, "index has shape"),
    ("scatter", [X, KEYS, -1], {}, ValueError, "size is -1"),
    ("scatter", [X, KEYS, 2.0], {}, TypeError, "size is 2.0"),
    ("scatter", [X, KEYS, 2**70], {}, ValueError, r"from 0 to 2\^40"),
    ("scatter", [np.ones((3, 4)), KEYS, 2**40], {}, ValueError, "past the limit"),
    ("scatter", [X, KEYS, 1], {}, IndexError, r"index\[1\] is 1, outside 0..0"),
    ("scatter", [X, KEYS], {"gather": KEYS + 2}, IndexError, r"gather\[1\] is 3"),
    ("scatter", [X, KEYS], {"reduce": "prod"}, ValueError, "reduce is 'prod'"),
    ("scatter", [X, KEYS], {"reduce": "xor"}, TypeError, "needs integers"),
    ("scatter", [X, KEYS], {"on_bad_index": "clip"}, ValueError, "on_bad_index is 'clip'"),
    ("scatter", [X, KEYS], {"accumulate": True}, ValueError, "needs an out"),
    ("scatter", [X, KEYS], {"accumulate": True, "out": X, "fill": 0}, ValueError, "combined with fill"),
    ("scatter", [X, KEYS], {"fill": "0"}, TypeError, "fill is '0'"),
    ("scatter", [KEYS, KEYS], {"fill": 0.5}, ValueError, "fill is 0.5"),
    ("scatter", [X, KEYS, 2], {"out": X}, ValueError, "size is 2, but out has 3"),
    ("scatter", [X, KEYS], {"out": X, "dtype": "f4"}, TypeError, "dtype is float32, but out is float64"),
    ("scatter", [X, KEYS], {"out": np.ones((2, 2))}, ValueError, "out has shape"),
    ("scatter", [X, KEYS], {"out": [0.0, 0.0]}, TypeError, "out must be an array"),
    ("bincount", [X], {}, TypeError, "x must hold integers"),
    ("bincount", [KEYS[None]], {}, ValueError, "must be 1-D"),
    ("bincount", [-KEYS], {}, IndexError, r"x\[1\] is -1"),
    ("bincount", [-KEYS], {}, ValueError, r"x\[1\] is -1"),
    ("bincount", [KEYS, X[:2]], {}, ValueError, "weights has shape"),
    ("bincount", [KEYS, None, -1], {}, ValueError, "minlength is -1"),
    ("bincount", [KEYS, None, None], {}, TypeError, "minlength is None"),
    ("group_by", [KEYS], {"reduce": "max"}, ValueError, "needs values"),
    ("histogram", [X, 0], {}, ValueError, "bins is 0"),
    ("histogram", [X, 2.5], {}, TypeError, "bins is 2.5"),
    ("histogram", [X, [1]], {}, ValueError, "at least 2 edges"),
    ("histogram", [X, [0, 2, 1]], {}, ValueError, r"bins\[2\] is 1"),
    ("histogram", [X, np.array([0, np.nan, 1])], {}, ValueError, "(?i)nan"),
    ("histogram", [X, 2, (1, 0)], {}, ValueError, "reversed"),
    ("histogram", [X, 2, (0, np.inf)], {}, ValueError, "not finite"),
    ("histogram", [X, 2, (0, 1, 2)], {}, ValueError, "range is"),
    ("histogram", [X, 2, 5], {}, ValueError, "range is 5"),
    ("histogram", [X * np.nan], {}, ValueError, "give a range"),
    ("histogram", [X * 1e20, 2], {}, ValueError, "use fewer bins"),
    ("histogram", [X], {"weights": X[:2]}, ValueError, "weights has shape"),
    ("histogram", [X, "auto"], {"weights": X}, TypeError, "combined with weights"),
    ("histogram2d", [X, X[:2]], {}, ValueError, "same length"),
    ("histogramdd", [np.ones((2, 9))], {}, ValueError, "1 to 8"),
    ("histogramdd", [np.ones((2, 2)), (1, 2, 3)], {}, ValueError, "bins must have one entry"),
    ("histogramdd", [np.ones((2, 2, 2))], {}, ValueError, "sample has shape"),
]


@pytest.mark.parametrize(("function", "args", "options", "error", "message"), BAD_CALLS)
def test_a_bad_call_names_its_cause(backend, function, args, options, error, message):
    with pytest.raises(error, match=message):
        getattr(backend, function)(*args, **options)
    assert backend.sum(X) == 3


def test_out_may_not_overlap_an_input(backend):
    values = backend.put(X)
    with pytest.raises(ValueError, match="out overlaps values"):
        samebits.scatter(values, backend.put(KEYS), out=values)
    assert backend.get(values).tolist() == [1, 1, 1]


def test_out_must_not_come_from_broadcast_arrays():
    out, _ = np.broadcast_arrays(np.zeros(2), np.zeros((1, 2)))
    with pytest.raises(ValueError, match="out is read-only"):
        samebits.scatter([[1.0, 2.0]], [0], out=out)


def test_out_must_be_writable():
    out = np.zeros(2)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="out is read-only"):
        samebits.scatter(X, KEYS, out=out)
    with pytest.raises(TypeError, match="byte order"):
        samebits.scatter(X, KEYS, out=np.zeros(2, X.dtype.newbyteorder()))


@pytest.mark.parametrize(
    "x", [None, "12", [1, None], np.zeros(1, "M8[s]"), np.zeros(1, [("a", "f4")]), {1.0}]
)
def test_what_is_not_numbers_is_refused(x):
    with pytest.raises(TypeError, match="x has type"):
        samebits.sum(x)


def test_the_thread_count_is_checked():
    with pytest.raises(ValueError, match="negative"):
        samebits.set_num_threads(-1)
    with pytest.raises(TypeError, match="must be an integer"):
        samebits.set_num_threads(1.5)
