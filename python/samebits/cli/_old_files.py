"""Reads the files that --save wrote in versions 1 and 2. docs/file-format.md describes them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import samebits
from samebits.cli._summaries.reducer import Job, Reducer
from samebits.cli._summaries.sums import Bins


def old_reducer(job: Job, description: dict[str, Any], sections: Sequence[bytes]) -> Reducer:
    kind = samebits.Histogram if job.command == "histogram" else samebits.Accumulator
    counted, *accumulators = (kind.from_bytes(section) for section in sections)
    counts = counted.result().ravel()
    reducer = Reducer(job, Bins(len(counts), edges=getattr(counted, "edges", ())))
    reducer.take_counts(counts)
    products, decimals = description.get("products", {}), description.get("decimals", {})
    is_float = description["value_type"] == "float64"
    reducer.has_floats = bool(reducer.sums and (is_float or (products and products["floats"])))
    if any(totals.shape != counted.shape for totals in accumulators):
        raise ValueError("an accumulator does not match the counts")
    by_name = {getattr(totals, "reduce", "sum"): totals for totals in accumulators}

    for name, extremes in reducer.extremes.items():
        filled = np.flatnonzero(counts)
        if is_float:
            extremes.take_floats(by_name[name].result()[filled], filled)
        elif description["value_type"]:
            extremes.take_integers(by_name[name].result()[filled].astype(object), job.places or 0, filled)
        if decimals or not description["value_type"]:
            extremes.load(
                {"floats": None, "places": decimals["places"], "integers": decimals["totals"][name]}
            )

    if job.weighted or "squares" in reducer.sums:
        # These hold all the values, which any other sums only repeat.
        names = ("weights", "sums") if job.weighted else ("sums", "squares")
        for name, member in zip(names, ("factors", "products"), strict=True):
            if name in reducer.sums:
                reducer.sums[name].load(products[member])
    elif reducer.sums:
        if description["value_type"] and (sums := (by_name.get("sum") or by_name["mean"]).exact().sums):
            reducer.sums["sums"].take(replace(sums, places=job.places or 0))
        if decimals or not description["value_type"]:
            totals = [hex(int(text)) for text in decimals["totals"]["sum"]]
            reducer.sums["sums"].load({"bits": 0, "places": decimals["places"], "totals": totals})
    return reducer


def old_keys(description: dict[str, Any]) -> list[dict[str, Any]]:
    """As the newest version has them."""
    keys = []
    types = description.get("key_types", [None] * len(description["keys"]))
    for texts, is_number, saved in zip(description["keys"], description["numeric_keys"], types, strict=True):
        are_integers = is_number and all(re.fullmatch(r"(0|-?[1-9][0-9]*)?", text) for text in texts)
        kind = "integer" if are_integers else "unknown number" if is_number else "text"
        key = saved or {"kind": kind, "places": 0, "zone": None}
        keys.append(key | {"texts": key.get("ticks", texts)})
    return keys
