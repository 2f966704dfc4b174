"""Where a name or a number leads: to a page of the evaluator, or to a place in the same file."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode

from gh_stream.records.figures import Row


def anchor(*names: str) -> str:
    """An id that needs no further quoting in an address.

    >>> anchor("agent", "a/b", "c d")
    'agent/a%2Fb/c%20d'
    """
    return "/".join(quote(name, safe="") for name in names)


class FileLinks:
    def agent(self, game: str, agent: str) -> str:
        return f"#{anchor('agent', game, agent)}"

    def row(self, row: Row) -> str:
        return f"#{anchor('row', row.game, row.agent, row.horizon, row.metric)}"

    def ranking(self, game: str, key: str) -> str:
        """Empty for the rating, which has no list of its own."""
        return f"#{anchor('metric', game, key)}" if "." in key else ""


@dataclass(frozen=True)
class LiveLinks:
    """Relative, so that they work behind a path prefix. Each keeps the chosen time range."""

    time_range: str = ""
    search: str = ""  # which the links of the ranking keep

    def to(self, **query: str) -> str:
        chosen = {"range": self.time_range} if self.time_range else {}
        return f"./?{urlencode(query | chosen)}"

    def agent(self, game: str, agent: str) -> str:
        return self.to(game=game, agent=agent)

    def row(self, row: Row) -> str:
        return self.to(game=row.game, agent=row.agent, horizon=row.horizon, metric=row.metric)

    def ranking(self, game: str, key: str) -> str:
        search = {"search": self.search} if self.search else {}
        return f"{self.to(game=game, sort=key, **search)}#{anchor('ranking', game)}"
