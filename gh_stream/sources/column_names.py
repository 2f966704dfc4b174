"""The names of a file's columns, as they are matched and as messages list them."""

import re
from collections.abc import Sequence

_MAX_NAMES_LISTED = 60


def list_names(names: Sequence[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in names[:_MAX_NAMES_LISTED])
    more = len(names) - _MAX_NAMES_LISTED
    return f"{listed} and {more} more" if more > 0 else listed or "none"


def plain_column(name: str) -> str:
    """A column's name without the differences that people and spreadsheets put in.

    >>> {plain_column(name) for name in ("step_id", " Step ID ", "stepId", "# step-id")}
    {'stepid'}
    """
    return re.sub(r"[\s_#-]+", "", name.casefold())
