"""A result as headings, text and tables, before it has a format. Every string is plain text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

# Control characters, line separators, and the marks that reverse the text after them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[1, 2, 3] = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    quiet: bool = False  # small print


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class TableColumn:
    title: str
    kind: Literal["name", "number", "prose"] = "name"  # only prose is ever wrapped
    optional: bool = False  # left out of a terminal that is too narrow for it


@dataclass(frozen=True)
class Table:
    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[str]]


Block = Heading | Paragraph | Bullets | Table


def retitled(blocks: Iterable[Block], old: str, new: str) -> list[Block]:
    """The same blocks, with another title for a column of their tables."""
    return [
        Table([replace(c, title=new) if c.title == old else c for c in block.columns], block.rows)
        if isinstance(block, Table)
        else block
        for block in blocks
    ]


def printable(text: str) -> str:
    r"""The text on one line, with whatever would steer a terminal spelled out.

    >>> print(printable("a\x1b[2J\nb"))
    a\x1b[2J\nb
    """
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)
