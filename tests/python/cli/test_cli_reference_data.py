"""Real files with known exact answers."""

import hashlib
import random
import shlex

import numpy as np
import pytest

NIST = ["nist_Lew", "nist_Michelso", "nist_NumAcc1", "nist_NumAcc2", "nist_NumAcc3", "nist_PiDigits"]
MATRIX = "--skip 14 --no-header --delimiter space"

JOBS = {
    "cms_mass_hist": "histogram --column M --bins 60 --range 60 120",
    "cryg_row_sums": f"groupby {MATRIX} --key 1 --column 3",
    "cryg_total": f"sum {MATRIX} --column 3",
    **dict.fromkeys(NIST, "mean --no-header --skip {skip_lines}"),
    "pi_digit_count": "bincount --no-header --skip 60",
    "cora_in_degree": "groupby --no-header --key 1",
    "alice_bytes": "bincount --bytes",
    "taxi_total_by_borough": "groupby --key pickup_borough --column total",
    "flights_time_delay_2d": "histogram --column time --bins 24 --range 0 24 "
    "--column delay --bins 48 --range -60 180",
    "flights_time_sum_f32": "sum --column time --dtype float32",
    "pq_plain_double": "sum --column double_col",
    "pq_plain_float": "sum --column float_col --dtype float32",
    "pq_dictionary": "groupby --key string_col --column double_col",
    "pq_nulls_sum": "sum --column int32_field",
    "pq_float16_nonzeros_and_nans": "sum",
    "pq_float16_nonzeros_and_nans_skipnan": "sum --skip-nan",
    "pq_float16_zeros_and_nans": "sum",
    "pq_float16_zeros_and_nans_skipnan": "sum --skip-nan",
    "pq_bss_f64": "sum --column double_byte_stream_split",
    "air_co_by_hour": "groupby --key Time --column 'CO(GT)' --reduce mean --decimal , --missing -200",
    "gistemp_djf_mean": "mean --skip 1 --missing '***' --column DJF",
    "cofog_count": "groupby --key Description",
    "cofog_after_multiline": "groupby --key Change_date",
}


def assert_matches(found, expected):
    if not isinstance(expected, dict):
        assert found == expected
    elif "sha256" in expected:
        array = np.array(found, expected["dtype"])
        assert list(array.shape) == expected["shape"]
        assert hashlib.sha256(array.tobytes()).hexdigest() == expected["sha256"]
    else:
        assert (
            hashlib.sha256("\n".join(found).encode()).hexdigest() == expected["sha256_utf8_joined_by_newline"]
        )


def check(document, job):
    if "groups" in document:
        keys, counts, *more = zip(*(group.values() for group in document["groups"]), strict=True)
        found = {"keys": list(keys), "counts": list(counts), "result": list(more[0] if more else counts)}
    else:
        found = document | {"result": list(document.values())[-1], "nulls": document["missing"]}
    for name in {"result"} | ({"keys", "counts", "count", "nulls", "outside"} & job.keys()):
        assert_matches(found[name], job[name])


@pytest.mark.parametrize("name", JOBS)
def test_gives_the_known_answer(cli, reference_jobs, device, name):
    job = reference_jobs[name]
    line = JOBS[name].format(**job["params"])
    check(cli.json(f"{line} {shlex.quote(str(job['path']))} --device {device}"), job)


@pytest.mark.parametrize(("name", "head"), [("cms_mass_hist", 1), ("cryg_row_sums", 14)])
def test_shuffled_rows_give_the_same_bits(cli, write, reference_jobs, device, name, head):
    job = reference_jobs[name]
    lines = job["path"].read_bytes().splitlines()
    write(b"\n".join(lines[:head] + random.Random(1).sample(lines[head:], len(lines) - head)))
    check(cli.json(f"{JOBS[name]} t.csv --device {device}"), job)


def test_each_channel_of_an_image_has_the_known_mean(cli, reference_jobs):
    job = reference_jobs["caffe_channel_mean"]
    np.save("pixels.npy", np.load(job["path"]).reshape(3, -1).T)
    assert [cli.json(f"mean pixels.npy --column {number}")["mean"] for number in (1, 2, 3)] == job["result"]


def test_taxi_fares_add_up_to_whole_cents(cli, reference_jobs):
    path = shlex.quote(str(reference_jobs["taxi_total_by_borough"]["path"]))
    table = cli.text(f"groupby {path} --key pickup_borough --column total --places 2 --format csv")
    assert "\nBrooklyn,383,7367.48\n" in table
