"""Links to the view of a match: a page of the evaluator, or a part of a static report."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Self
from urllib.parse import urlencode

from markupsafe import Markup

from gh_stream.outputs.document import printable
from gh_stream.records.identity import MatchKey, stable_hash


class MatchPlace(NamedTuple):
    """A match, and as much as is known of where to look in it."""

    game: str
    run_id: str
    match_id: str
    agent: str = ""
    episode_id: str = ""
    step: int | None = None
    last_step: int | None = None  # makes `step` the first of a window
    decision: str = ""  # its id
    counted: int | None = None  # 1 where the two steps are counted from the first, and are no ids

    @property
    def match(self) -> MatchKey:
        return MatchKey(self.game, self.run_id, self.match_id)

    @property
    def anchor(self) -> str:
        return f"match-{stable_hash(*self):x}"

    @property
    def url(self) -> str:
        """Relative, so that it works behind a path prefix.

        >>> MatchPlace("pong", "", "a&b", step=0).url
        'match?game=pong&run_id=&match_id=a%26b&step=0#chosen'
        """
        fields = list(self._asdict().items())
        within = [(name, value) for name, value in fields[3:] if value not in ("", None)]
        is_chosen = self.step is not None or self.decision
        return f"match?{urlencode(fields[:3] + within)}{'#chosen' if is_chosen else ''}"


_linked: ContextVar[dict[MatchPlace, None] | None] = ContextVar("linked", default=None)


@contextmanager
def links_within_file() -> Iterator[dict[MatchPlace, None]]:
    """Links made in this block point into the same file. It yields their places, in order."""
    places: dict[MatchPlace, None] = {}
    token = _linked.set(places)
    try:
        yield places
    finally:
        _linked.reset(token)


class MatchLink(str):
    """Text that is a link in HTML and plain in every other format, so a table's cell can be one."""

    place: MatchPlace

    def __new__(cls, text: str, place: MatchPlace) -> Self:
        link = super().__new__(cls, text)
        link.place = place
        return link

    @property
    def href(self) -> str:
        if (places := _linked.get()) is None:
            return self.place.url
        places[self.place] = None
        return f"#{self.place.anchor}"

    def __html__(self) -> Markup:
        return Markup('<a href="{}">{}</a>').format(self.href, printable(str(self)))


def match_link(
    game: str,
    run_id: str,
    match_id: str,
    agent: str = "",
    episode_id: str = "",
    *,
    step: int | None = None,
    last_step: int | None = None,
    decision: str = "",
    text: str | None = None,
) -> MatchLink:
    """The match's id, or `text`, as a link.

    >>> print(match_link("go", "r", "<7>").__html__())
    <a href="match?game=go&amp;run_id=r&amp;match_id=%3C7%3E">&lt;7&gt;</a>
    """
    place = MatchPlace(game, run_id, match_id, agent, episode_id, step, last_step, decision)
    return MatchLink(text or match_id or "(no id)", place)
