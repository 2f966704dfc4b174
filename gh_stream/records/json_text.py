"""JSON as programs really write it, with one parser and one encoder.

Python writes NaN and Infinity, C++ writes 1e+9999, and JavaScript may cut a name within a surrogate
pair. msgspec refuses these, so they are respelled before it sees them. It is used in place of
orjson, which rounds integers past 64 bits, and so would join matches whose ids differ.
"""

import re
from functools import cache
from math import isfinite, nan
from typing import Any

import msgspec
import numpy as np

from gh_stream.errors import BadRecordError

_encode = msgspec.json.Encoder().encode
_CONSTANTS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_NAN = "2e9999"
_STAND_INS = {"NaN": _NAN, "Infinity": "1e9999"}
# Everything up to the next constant that is outside a string, and that constant.
_UP_TO_CONSTANT = re.compile(r'((?:[^"NI]++|"(?:[^"\\]++|\\.)*+"?)*+)(NaN|Infinity|.|$)', re.DOTALL)
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)


def parse_json(text: bytes | str, kind: Any = Any) -> Any:
    """The value, or the error that says why there is none. Bytes are UTF-8.

    With a msgspec type as `kind`, whatever that type lacks is skipped, and takes no memory.

    >>> parse_json(b'{"NaN": [NaN, -Infinity, 1e+9999, 0.5]}')
    {'NaN': [nan, -inf, inf, 0.5]}
    """
    try:
        text = (text if isinstance(text, str) else text.decode()).removeprefix("\ufeff")
        if "\\" in text and ("\\ud" in text or "\\uD" in text):
            text = _ESCAPE.sub(lambda escape: "?" if escape[1] else escape[0], text)
        if "NaN" in text or "Infinity" in text:
            text = _UP_TO_CONSTANT.sub(lambda run: run[1] + _STAND_INS.get(run[2], run[2]), text)
        return _decoder(kind, "e999" in text or "e+999" in text).decode(text)
    except RecursionError:
        return BadRecordError("the record is nested too deeply")
    except msgspec.ValidationError as error:
        return BadRecordError(str(error))
    except (msgspec.DecodeError, ValueError) as error:
        return BadRecordError(f"not JSON: {str(error).removeprefix('JSON is malformed: ')}")


@cache
def _decoder(kind: Any, has_huge_numbers: bool) -> "msgspec.json.Decoder[Any]":
    """The hook costs a call for each number, so it is used only where it is needed."""
    return msgspec.json.Decoder(kind, float_hook=_to_float if has_huge_numbers else None)


def _to_float(number: str) -> float:
    return nan if number.lstrip("-") == _NAN else float(number)


def json_line(record: dict[str, Any]) -> bytes:
    """One line of JSON, with NaN and infinity as Python writes them, and every number in full.

    >>> json_line({"state": np.array([0.5, -np.inf], "f4"), "reward": nan})
    b'{"state":[0.5,-Infinity],"reward":NaN}\\n'
    """
    return _encode(_writable(record)) + b"\n"


def _writable(value: Any) -> Any:
    """The value in types that msgspec writes without loss. It would write null for NaN."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else value.encode(errors="replace").decode()
    if kind is float:
        return value if isfinite(value) else msgspec.Raw(_CONSTANTS[str(value)])
    if isinstance(value, dict):
        return {name: _writable(each) for name, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        plain = value.tolist()
        is_finite_vector = value.ndim == 1 and isfinite(sum(plain))
        return plain if is_finite_vector else _writable(plain)
    return list(map(_writable, value)) if isinstance(value, list | tuple) else value
