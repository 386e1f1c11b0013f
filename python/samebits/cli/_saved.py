"""The files of --save and merge. Every later release must read them; docs/file-format.md has the layout."""

import hashlib
import json
import math
import os
import struct
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from samebits.cli._arguments import REDUCTIONS
from samebits.cli._arrow import from_texts
from samebits.cli._errors import UserError, quoted
from samebits.cli._input.columns import folded
from samebits.cli._input.request import Keys
from samebits.cli._key_types import KeyType
from samebits.cli._old_files import old_keys, old_reducer
from samebits.cli._summaries.groups import GroupSummary
from samebits.cli._summaries.reducer import Job, Reducer
from samebits.cli._summaries.summary import Summary
from samebits.cli._summaries.sums import Bins

VERSION = 3

_SIGNATURE = b"\x89SBPART\n"
_PREAMBLE = struct.Struct("<8sII")
_LENGTH = struct.Struct("<Q")
_DIGEST_BYTES = 32
_SETTINGS = {
    "command": "the command",
    "reductions": "--reduce or --weights",
    "places": "--places",
    "dtype": "--dtype",
    "log": "--log",
    "bytes": "--bytes",
    "weighted": "--weights",
    "ddof": "--ddof",
}


def to_bytes(summary: Summary) -> bytes:
    description = asdict(summary.job) | summary.state()
    description |= {
        member: getattr(summary, member) for member in ("names", "count", "missing", "currencies")
    }
    section = json.dumps(description, sort_keys=True, separators=(",", ":")).encode()
    body = _PREAMBLE.pack(_SIGNATURE, VERSION, 1) + _LENGTH.pack(len(section)) + section
    return body + hashlib.sha256(body).digest()


def may_replace(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(_SIGNATURE)) in (_SIGNATURE, b"")
    except OSError:
        return False


def merged(paths: Sequence[str]) -> Summary:
    seen: set[str] = set()
    for path in paths:
        if os.path.realpath(path) in seen:
            raise UserError(f"{path} is named twice, so its rows would count twice")
        seen.add(os.path.realpath(path))
    total = _load(paths[0])
    for path in paths[1:]:
        part = _load(path)
        if difference := _difference(total, part):
            earlier = paths[0] if path == paths[1] else "the earlier files"
            raise UserError(f"{earlier} and {path} cannot be merged: they differ in {difference}")
        total.merge(part)
    return total


def _difference(one: Summary, other: Summary) -> str | None:
    for field, words in _SETTINGS.items():
        settings = [getattr(summary.job, field) for summary in (one, other)]
        if settings[0] != settings[1]:
            return f"{words} ({_spelled(settings[0])} and {_spelled(settings[1])})"
    if list(map(folded, one.names)) != list(map(folded, other.names)):
        return f"their columns ({quoted(', '.join(one.names))} and {quoted(', '.join(other.names))})"
    for currencies in zip(one.currencies, other.currencies, strict=False):
        if all(currencies) and currencies[0] != currencies[1]:
            return f"their currency ({currencies[0]} and {currencies[1]})"
    return one.difference(other)


def _spelled(setting: object) -> str:
    if isinstance(setting, tuple):
        return ",".join(setting) or "count"
    return (
        "not given" if setting is None or setting is False else "given" if setting is True else str(setting)
    )


def _load(path: str) -> Summary:
    version, sections = _sections(path)
    try:
        return _restored(version, json.loads(sections[0]), sections[1:])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} has contents that samebits did not write ({error!r})") from error


def _restored(version: int, description: dict[str, Any], sections: list[bytes]) -> Summary:
    # Older versions leave out the members that they do not need.
    description = {"weighted": False, "ddof": 0, "currencies": [], **description}
    description["reductions"] = tuple(description["reductions"])
    job = Job(**{field: description[field] for field in _SETTINGS})
    if version < VERSION:
        reducer = old_reducer(job, description, sections)
    else:
        edges = [np.array(along, np.float64) for along in description.get("edges", [])]
        reducer = Reducer(job, Bins(len(description["counts"]), edges=edges))
        reducer.load(description)
    reducer.require_possible()

    size, shape = reducer.bins.size, [len(along) - 1 for along in reducer.bins.edges]
    summary = GroupSummary(job) if job.command == "groupby" else Summary(job, reducer.bins)
    summary.names, summary.currencies = list(description["names"]), list(description["currencies"])
    summary.count, summary.missing = int(description["count"]), int(description["missing"])
    outside = summary.count - sum(reducer.counts().tolist())
    is_whole = {
        "histogram": outside >= 0 and bool(shape) and size == math.prod(shape),
        "bincount": outside == 0,
        "groupby": outside == 0,
    }.get(job.command, outside == 0 and size == 1 and job.reductions == (job.command,))
    if not (is_whole and summary.names and summary.missing >= 0 and set(job.reductions) <= set(REDUCTIONS)):
        raise ValueError("the counts or the bins do not match the description")
    if isinstance(summary, GroupSummary):
        saved = old_keys(description) if version < VERSION else description["keys"]
        if {len(key["texts"]) for key in saved} != {size}:
            raise ValueError("the keys do not match the counts")
        types = [KeyType(key["kind"], key["places"], key["zone"]) for key in saved]
        texts = [from_texts(key["texts"]) for key in saved]
        summary.take([Keys(np.arange(size), *key) for key in zip(texts, types, strict=True)], reducer)
    else:
        summary.reducer = reducer
    return summary


def _sections(path: str) -> tuple[int, list[bytes]]:
    try:
        with open(path, "rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                raise UserError(f"{path} was not written by --save")
            data = _SIGNATURE + file.read()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    body, digest = data[:-_DIGEST_BYTES], data[-_DIGEST_BYTES:]
    if len(body) < _PREAMBLE.size or hashlib.sha256(body).digest() != digest:
        raise UserError(f"{path} is damaged or cut short: its checksum does not match")
    _, version, count = _PREAMBLE.unpack_from(body)
    if version > VERSION:
        raise UserError(f"{path} has format version {version}, from a later samebits; upgrade to read it")
    sections: list[bytes] = []
    position = _PREAMBLE.size
    while position + _LENGTH.size <= len(body):
        start = position + _LENGTH.size
        position = start + _LENGTH.unpack_from(body, position)[0]
        sections.append(body[start:position])
    if position != len(body) or len(sections) != count:
        raise UserError(f"{path} has contents that samebits did not write")
    return version, sections
