"""The files of --save and merge. docs/cli.md gives the layout, which every later release must read."""

import hashlib
import json
import os
import struct
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from samebits.cli._errors import UserError, quoted
from samebits.cli._input.columns import folded
from samebits.cli._summaries.bins import BinSummary
from samebits.cli._summaries.counts import CountSummary
from samebits.cli._summaries.groups import GroupSummary
from samebits.cli._summaries.summary import Job, Summary
from samebits.cli._summaries.total import TotalSummary

VERSION = 2
# A reader of version 1 would overlook these members, and give a wrong result.
_NEED_VERSION_2 = {"currencies", "decimals", "products"}
# Only a job with products saves these settings.
_OF_PRODUCTS = ("weighted", "ddof")

_SIGNATURE = b"\x89SBPART\n"
_PREAMBLE = struct.Struct("<8sII")
_LENGTH = struct.Struct("<Q")
_DIGEST_BYTES = 32
_SUMMARIES: dict[str, type[Summary]] = {
    "sum": TotalSummary,
    "mean": TotalSummary,
    "var": TotalSummary,
    "std": TotalSummary,
    "histogram": BinSummary,
    "bincount": CountSummary,
    "groupby": GroupSummary,
}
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
    details, states = summary.state()
    settings = {
        field: value
        for field, value in asdict(summary.job).items()
        if field not in _OF_PRODUCTS or "products" in details
    }
    description = settings | {
        "names": summary.names,
        "count": summary.count,
        "missing": summary.missing,
    }
    description |= details | ({"currencies": summary.currencies} if any(summary.currencies) else {})
    sections = [json.dumps(description, sort_keys=True, separators=(",", ":")).encode(), *states]
    body = _PREAMBLE.pack(_SIGNATURE, 2 if _NEED_VERSION_2 & description.keys() else 1, len(sections))
    body += b"".join(_LENGTH.pack(len(section)) + section for section in sections)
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
    sections = _sections(path)
    try:
        description: dict[str, Any] = json.loads(sections[0])
        settings = {
            field: description[field]
            for field in _SETTINGS
            if field not in _OF_PRODUCTS or "products" in description
        }
        settings["reductions"] = tuple(settings["reductions"])
        job = Job(**settings)
        summary = _SUMMARIES[job.command].restore(job, description, sections[1:])
        summary.names, summary.count, summary.missing = (
            description[key] for key in ("names", "count", "missing")
        )
        summary.currencies = list(description.get("currencies", []))
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} has contents that samebits did not write ({error!r})") from error
    return summary


def _sections(path: str) -> list[bytes]:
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
    return sections
