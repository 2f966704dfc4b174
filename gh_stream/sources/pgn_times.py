"""When a game began, from the tags of its PGN."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

TIME_TAGS = ("gamestarttime", "utctime", "time", "endtime")  # those that give a time of day

_START_TAGS = (("gamestarttime",), ("utcdate", "utctime"), ("date", "time"), ("enddate", "endtime"))
_DATE_AND_TIME = re.compile(
    r"(\d{4})[./-](\d\d?)[./-](\d\d?)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)\s*(.*))?"
)
_OFFSET = re.compile(r"(?:GMT|UTC)?([+-]\d\d(?::?\d\d)?)")
# Hours east of UTC. CST, CDT and IST each stand for several zones, and so are left out.
_ZONE_HOURS = {
    "": 0,
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "BST": 1,
    "WET": 0,
    "WEST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "EST": -5,
    "EDT": -4,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "HKT": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
}


class Start(NamedTuple):
    time: float | None  # Unix time
    unknown_zone: str = ""  # the name of a zone that was read as UTC


def start_of(tags: dict[str, str]) -> Start:
    """From the first tags that give a whole date, with the time of day if they have it.

    >>> start_of({"date": "1970.01.02", "time": "01:01:00 CET"}).time
    86460.0
    >>> start_of({"date": "2024.??.??"}).time
    """
    for names in _START_TAGS:
        found = _DATE_AND_TIME.match(" ".join(tags.get(name, "") for name in names).strip())
        if found:
            year, month, day, time, zone = found.groups("")
            with suppress(ValueError):
                return _in_zone(f"{year}-{month:0>2}-{day:0>2}T{time or '00:00'}", zone)
    return Start(None)


def _in_zone(local_time: str, zone: str) -> Start:
    if offset := _OFFSET.match(zone):
        return Start(datetime.fromisoformat(local_time + offset[1]).timestamp())
    local = datetime.fromisoformat(local_time)
    if zone not in _ZONE_HOURS:
        return Start(local.replace(tzinfo=UTC).timestamp(), zone)
    return Start(local.replace(tzinfo=timezone(timedelta(hours=_ZONE_HOURS[zone]))).timestamp())
