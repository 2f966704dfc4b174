"""The views of the matches that a static page links to, in that same file."""

from collections.abc import Iterator

from markupsafe import Markup

from gh_stream.outputs.html import render
from gh_stream.outputs.match.finished import FinishedMatches
from gh_stream.outputs.match.players import players_of
from gh_stream.outputs.match.view import MatchView, focus_among
from gh_stream.outputs.match_links import MatchPlace, links_within_file
from gh_stream.records.identity import EpisodeKey, MatchKey

MAX_MATCHES = 1_000
MAX_CHARACTERS = 25_000_000


def render_with_matches(template: str, matches: FinishedMatches, **values: object) -> str:
    """The template calls `match_views()` after its last link."""
    with links_within_file() as places:
        return render(
            template, match_views=lambda: Markup().join(_views([*places], matches)), **values
        )


def _views(places: list[MatchPlace], matches: FinishedMatches) -> Iterator[Markup]:
    by_match: dict[MatchKey, list[MatchPlace]] = {}
    for place in places:
        by_match.setdefault(place.match, []).append(place)
    wanted = {
        match: [place.step for place in own if place.step is not None]
        for match, own in list(by_match.items())[:MAX_MATCHES]
    }
    logs, room, left_out = matches.read(wanted) if wanted else {}, MAX_CHARACTERS, []
    for match, own in by_match.items():
        if match not in logs or room < 0:
            left_out += own
            continue
        rows, model = matches.results.of_match(match), matches.models.get(match.game)
        players = players_of(logs[match], rows, model)
        by_focus: dict[EpisodeKey | None, list[MatchPlace]] = {}
        for place in own:
            focus = focus_among(players, place)
            by_focus.setdefault(focus.key if focus else None, []).append(place)
        for some in by_focus.values():
            view = MatchView(logs[match], rows, some, model, luck=matches.luck.get(match.game))
            text = render("match_view.html", view=view)
            room -= len(text)
            yield Markup(text)
    if left_out:
        yield Markup(render("match_left_out.html", places=left_out))
