"""What the text in a CSV cell stands for."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gh_stream.errors import BadRecordError
from gh_stream.records.json_text import parse_json

_ABSENT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None", "\\N")
_TRUTH = {"true": True, "false": False}
_WITH_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
# With a decimal mark as well, thousands separators leave no doubt.
_GROUPED_WITH_DECIMALS = re.compile(r"([-+]?[1-9]\d{0,2}([,.'\s])\d{3}(?:\2\d{3})*)(?!\2)[,.](\d+)")
_IN_BRACKETS = re.compile(r"\(\d+(\.\d+)?\)")
_WITH_POINT = re.compile(r"[-+]?\d*\.\d+")
_WHOLE = re.compile(r"(-?\d+)[.,]0")
_PYTHON_ITEM = re.compile(r"[^\s,\[\]()'\"]+|'[^']*'|\"[^\"]*\"")


def has_decimal_commas(cells: Iterable[str], delimiter: str) -> bool:
    """Whether these cells write 12.5 as 12,5. A lone 1,234 does not tell.

    >>> has_decimal_commas(["1,234", "0,5"], ","), has_decimal_commas(["1,234"], ",")
    (True, False)
    """
    texts = [cell.strip() for cell in cells]
    commas = [text for text in texts if "," in text and _WITH_COMMA.fullmatch(text)]
    if not all(map(_GROUPED[","].fullmatch, commas)):
        return True
    return bool(commas) and delimiter == ";" and not any(map(_WITH_POINT.fullmatch, texts))


def may_be_thousands(cells: Iterable[str]) -> bool:
    """Whether every point in these cells could be a thousands separator."""
    with_points = [text.strip() for text in cells if "." in text]
    return bool(with_points) and all(map(_GROUPED["."].fullmatch, with_points))


def read_id(text: str) -> str | None:
    """An id stays text, but for the `.0` that a column of floats gives it."""
    if text.isdecimal():
        return text
    text = text.strip()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else None if text in _ABSENT else text


def read_value(text: str, decimal_commas: bool) -> Any:
    """A number, a truth value, a list or a mapping where the text spells one.

    >>> [read_value(text, True) for text in ("1,5", "TRUE", "n/a", "[1. 2.]", "['a', 'b']", "up")]
    [1.5, True, None, [1.0, 2.0], ['a', 'b'], 'up']
    """
    text = text.strip()
    if not decimal_commas and _WITH_POINT.fullmatch(text):
        return float(text)  # the usual case, of which there may be millions
    if text in _ABSENT:
        return None
    if _IN_BRACKETS.fullmatch(text.replace(",", ".") if decimal_commas else text):
        raise BadRecordError(f"{text!r} could be a list or a negative number: write [5] or -5")
    if text[0] in "[({":
        return _collection(text)
    number = text.replace("−", "-")
    if grouped := _GROUPED_WITH_DECIMALS.fullmatch(number):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}")
    if _GROUPED["." if decimal_commas else ","].fullmatch(number):
        raise BadRecordError(
            f"{text!r} could have a decimal mark or a thousands separator: "
            "save the file without thousands separators, and with one kind of decimal mark"
        )
    return _scalar(number.replace(",", ".") if decimal_commas else number, text)


def read_numbers(cells: pa.Array) -> pa.Array:
    """The column as numbers, where `read_value` would read plain ones, or else as it came."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    texts = pc.utf8_trim_whitespace(cells)
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.is_in(texts, pa.array(_ABSENT)), None, texts).cast(pa.float64())
    return cells


def _scalar(number: str, text: str) -> Any:
    if "_" not in number:  # Python alone reads 1_2 as twelve
        try:
            return int(number) if number.lstrip("-").isdecimal() else float(number)
        except ValueError:
            pass
    return _TRUTH.get(text.lower(), text)


def _collection(text: str) -> Any:
    """JSON, or what Python and NumPy print: pandas writes a list or an array that way."""
    value = parse_json(text.replace("'", '"') if text.startswith("{'") else text)
    if not isinstance(value, BadRecordError):
        return value
    if text[0] == "{" or text[-1] not in "])":
        return text
    items = _PYTHON_ITEM.findall(re.sub(r"np\.\w+\(", "(", text))
    if "..." in items:
        raise BadRecordError("NumPy left out the middle of this array: write it with .tolist()")
    return [
        item[1:-1] if item[0] in "'\"" else None if item == "None" else _scalar(item, item)
        for item in items
    ]
