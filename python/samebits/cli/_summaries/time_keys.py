"""Dates and times as keys: from a number of ticks to text, and back."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from samebits.cli._arrow import from_numpy
from samebits.cli._errors import UserError, counted
from samebits.cli._key_types import SECONDS_IN_A_DAY, SECONDS_IN_A_MONTH, KeyType

# Arrow prints the years up to 32767 either way.
_MOST_SECONDS = 9 * 10**11
_FIXED_ZONE = re.compile(r"([-+])(\d\d):?(\d\d)")
_ISO_8601 = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)?(?:(?(date)[T ])(?P<time>\d\d:\d\d(?::\d\d(?:\.(?P<fraction>\d{1,9}))?)?)"
    r"(?P<zone>Z|[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)


def ticks_in(own: KeyType, finer: KeyType) -> int:
    """How many ticks of the finer type make one."""
    seconds = SECONDS_IN_A_DAY if own.kind == "date" and finer.kind != "date" else 1
    return int(seconds * 10 ** (finer.places - own.places))


def printed_times(texts: Sequence[str], key_type: KeyType) -> list[str]:
    """Each number of ticks as people read it. A missing key stays empty."""
    printed = iter(_printed([int(text) for text in texts if text], key_type))
    return [text and next(printed) for text in texts]


def _printed(ticks: list[int], key_type: KeyType) -> list[str]:
    """As Arrow prints them. Only whole seconds are left to it, as the ticks may not fit its int64."""
    if key_type.kind in ("time", "duration"):
        return [_printed_duration(each, key_type.places) for each in ticks]
    unit = 10**key_type.places
    seconds = [each * SECONDS_IN_A_DAY if key_type.kind == "date" else each // unit for each in ticks]
    texts = _printed_seconds([each if abs(each) < _MOST_SECONDS else 0 for each in seconds], key_type.zone)
    printed = []
    for count, whole, text in zip(ticks, seconds, texts, strict=True):
        date, time = text.split(" ")
        if key_type.places:
            time = f"{time[:8]}.{count % unit:0{key_type.places}}{time[8:]}"
        text = date if key_type.kind == "date" else f"{date} {time}"
        printed.append(text if abs(whole) < _MOST_SECONDS else f"<value out of range: {count}>")
    return printed


def _printed_duration(ticks: int, places: int) -> str:
    """Such as "1 month 3 days 04:00:00.000". A time of day has only the last part."""
    seconds, fraction = divmod(abs(ticks), 10**places)
    months, seconds = divmod(seconds, SECONDS_IN_A_MONTH)
    days, seconds = divmod(seconds, SECONDS_IN_A_DAY)
    parts = [
        counted(number, noun).replace(",", "")
        for number, noun in [(months, "month"), (days, "day")]
        if number
    ]
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (ticks < 0) + " ".join([*parts, f"{clock}.{fraction:0{places}}" if places else clock])


def _printed_seconds(seconds: list[int], zone: str | None) -> list[str]:
    shift, suffix = 0, "Z" if zone == "UTC" else ""
    # Older pyarrow knows only the zones that have names.
    if fixed := _FIXED_ZONE.fullmatch(zone or ""):
        shift, suffix = int(f"{fixed[1]}60") * (60 * int(fixed[2]) + int(fixed[3])), "".join(fixed.groups())
    instants = from_numpy(np.array(seconds, np.int64) + shift).view(
        pa.timestamp("s", None if suffix else zone)
    )
    try:
        return [text + suffix for text in instants.cast(pa.string()).to_pylist()]
    except pa.ArrowInvalid as error:
        raise UserError(
            f"cannot show times in the zone {zone}; install or update tzdata ({error})"
        ) from error


def parsed_times(texts: Sequence[str], like: KeyType) -> tuple[list[str], KeyType] | None:
    """The texts as ticks, and their type, if each is empty or a time of that family in ISO 8601."""
    if like.kind == "duration":
        return (
            (list(texts), like) if all(re.fullmatch(r"(0|-?[1-9][0-9]*)?", text) for text in texts) else None
        )
    matches = [_ISO_8601.fullmatch(text) for text in texts]
    found = [match for match in matches if match and match[0]]
    shape = (like.kind != "time", like.zone is not None)
    if not all(matches) or any((bool(match["date"]), bool(match["zone"])) != shape for match in found):
        return None
    digits = max((len(match["fraction"] or "") for match in found), default=0)
    kind = "time" if like.kind == "time" else "timestamp" if any(each["time"] for each in found) else "date"
    own = KeyType(kind, digits + -digits % 3, like.zone)
    try:
        return [str(_ticks(match, own)) if match and match[0] else "" for match in matches], own
    except ValueError:
        return None


def _ticks(match: re.Match[str], key_type: KeyType) -> int:
    time = (match["time"] or "00:00")[:8]
    moment = datetime.fromisoformat(f"{match['date'] or '1970-01-01'}T{time}{match['zone'] or 'Z'}")
    tick = timedelta(days=1) if key_type.kind == "date" else timedelta(seconds=1)
    whole = (moment - datetime(1970, 1, 1, tzinfo=UTC)) // tick
    return int(whole * 10**key_type.places + int((match["fraction"] or "").ljust(key_type.places, "0") or 0))
