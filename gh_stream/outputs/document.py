"""A result as headings, text and tables, before it has a format. Every string is plain text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gh_stream.escapes import printable as printable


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
