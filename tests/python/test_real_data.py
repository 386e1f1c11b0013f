"""The arithmetic of every job in the reference data's expected.json. The files are read by other means."""

import csv
import hashlib
import json

import numpy as np
import pytest


class Job:
    def __init__(self, folder, name):
        jobs = json.loads((folder / "expected.json").read_text())["jobs"]
        (self.expected,) = (job for job in jobs if job["id"] == name)
        self.params, self.path = self.expected["params"], folder / self.expected["file"]

    def column(self, name):
        """A Parquet column with None for nulls, or the fields of a CSV column."""
        if self.path.suffix == ".parquet":
            return pytest.importorskip("pyarrow.parquet").read_table(self.path)[name]
        with self.path.open(newline="", encoding="utf-8-sig") as file:
            for _ in range(self.params.get("skip_lines", 0)):
                next(file)
            return [row[name] for row in csv.DictReader(file, delimiter=self.params.get("delimiter", ","))]

    def numbers(self, name):
        column, missing = self.column(name), self.params.get("missing", [])
        if isinstance(column, list):
            return np.array([float(text.replace(",", ".")) for text in column if text not in missing])
        return column.drop_null().to_numpy()

    def check(self, actual, field="result"):
        expected = self.expected[field]
        if isinstance(expected, dict):
            assert list(actual.shape) == expected["shape"]
            assert (
                hashlib.sha256(actual.astype(expected["dtype"]).tobytes()).hexdigest() == expected["sha256"]
            )
        else:
            assert np.isnan(actual) if expected == "nan" else actual.tolist() == expected


@pytest.fixture
def job(data_dir):
    return lambda name: Job(data_dir, name)


def test_dimuon_masses(backend, job):
    masses = job("cms_mass_hist")
    masses.check(backend.histogram(masses.numbers("M"), 60, (60, 120))[0])


def test_sparse_matrix_sums_in_any_order(backend, job, strategy):
    rows = job("cryg_row_sums")
    entries = np.loadtxt(rows.path, comments="%")[1:]
    for shuffled in entries, np.random.default_rng(0).permutation(entries):
        rows.check(backend.scatter(shuffled[:, 2], shuffled[:, 0].astype(int) - 1, 2500))
        job("cryg_total").check(backend.sum(shuffled[:, 2]))


@pytest.mark.parametrize("name", ["Lew", "Michelso", "NumAcc1", "NumAcc2", "NumAcc3", "PiDigits"])
def test_nist_means(backend, job, name):
    mean = job(f"nist_{name}")
    x = np.loadtxt(mean.path, skiprows=mean.params["skip_lines"])
    mean.check(backend.mean(x))
    mean.check(backend.sum(x), "exact_sum_rounded")


def test_counts_of_digits_bytes_and_citations(backend, job):
    digits, letters, citations = job("pi_digit_count"), job("alice_bytes"), job("cora_in_degree")
    digits.check(backend.bincount(np.loadtxt(digits.path, int, skiprows=60)))
    letters.check(backend.bincount(np.fromfile(letters.path, np.uint8), minlength=256))
    papers, degrees = backend.group_by(np.loadtxt(citations.path, int)[:, 0])
    citations.check(papers, "keys")
    citations.check(degrees)


@pytest.mark.parametrize(
    "name",
    [
        *("flights_time_sum_f32", "pq_plain_double", "pq_plain_float", "pq_nulls_sum", "pq_bss_f64"),
        *("pq_float16_nonzeros_and_nans", "pq_float16_nonzeros_and_nans_skipnan"),
        *("pq_float16_zeros_and_nans", "pq_float16_zeros_and_nans_skipnan", "gistemp_djf_mean"),
    ],
)
def test_column_totals(backend, job, name):
    total = job(name)
    params, reduce = total.params, getattr(backend, total.expected["op"])
    x = total.numbers(params["column"])
    total.check(reduce(x, dtype=params.get("out"), skip_nan=params.get("nan") == "skip"))


@pytest.mark.parametrize(
    "name",
    ["taxi_total_by_borough", "pq_dictionary", "air_co_by_hour", "cofog_count", "cofog_after_multiline"],
)
def test_groups_of_text_keys(backend, job, name):
    groups = job(name)
    params, reduce = groups.params, groups.expected["op"].removeprefix("groupby_")
    keys = np.array(groups.column(params["key"]))
    if "missing" in params:
        keys = keys[~np.isin(groups.column(params["value"]), params["missing"])]
    codes = np.unique(keys, return_inverse=True)[1]
    values = groups.numbers(params["value"]) if "value" in params else None
    groups.check(backend.group_by(codes, values, reduce=reduce)[1])


def test_flight_delays_by_time(backend, job):
    flights = job("flights_time_delay_2d")
    x, y = flights.numbers("time"), flights.numbers("delay")
    flights.check(backend.histogram2d(x, y, flights.params["bins"], flights.params["range"])[0])


def test_image_channel_means(backend, job):
    channels = job("caffe_channel_mean")
    channels.check(backend.mean(np.load(channels.path), (1, 2), dtype="float64"))
