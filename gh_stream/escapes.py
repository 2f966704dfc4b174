"""Spell out what would steer a terminal, so that a name from a log stays text."""

import logging
import re
from copy import copy

# Control characters, line separators, and the marks that reverse the text after them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""The text on one line, with whatever would steer a terminal spelled out.

    >>> print(printable("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class PrintableFormatter(logging.Formatter):
    """A message takes one line, so that no name can forge another. A traceback keeps its lines."""

    def format(self, record: logging.LogRecord) -> str:
        record = copy(record)
        record.msg, record.args = printable(record.getMessage()), None
        return printable_lines(super().format(record))
