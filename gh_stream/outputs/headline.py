"""The first line of every output, and the sentences that say why. Each format shows the same."""

from collections.abc import Iterator

from gh_stream.analysis.deciding import RESULT_METRICS
from gh_stream.analysis.learning.curves import LearningCurve
from gh_stream.analysis.summary import Comparison, Drop, Imbalance, Leaderboard, SelfPlay, Summary
from gh_stream.metrics.unfinished import UNFINISHED_RATE
from gh_stream.outputs.document import Block, Paragraph, Table, TableColumn
from gh_stream.outputs.league import (
    leading_curve,
    leading_ring,
    league_of,
    rating_headline,
    rating_sentence,
    ring_headline,
    ring_words,
)
from gh_stream.outputs.learning import learning_headline, learning_sentence
from gh_stream.outputs.numbers import clock, counted, first_few, number, span, with_interval
from gh_stream.outputs.plain_results import plain_sentence
from gh_stream.outputs.slices import weak_sentence
from gh_stream.outputs.watching import comparison_troubles, imbalance_headline, imbalance_sentence
from gh_stream.records.frame import Range
from gh_stream.stats.thresholds import MIN_MATCHES

_MOST_SAID = 5  # learners, and weak slices
_VERDICTS = {
    "better": "{} is better than {}",
    "worse": "{} is worse than {}",
    "different": "{} differs from {}",
    "equivalent": "{} is equivalent to {}",
    "undecided": "{} against {} is undecided",
}
_IN_DOUBT = {
    "missing_results": "it depends on results that are missing",
    "extreme_values": "it depends on a few extreme values",
    "one_run": "it depends on one run",
    "changed_level": "one of them has changed, and they never played at one time",
    "hours": "they play at different hours of the day",
    "payoff": "the wins and the payoff disagree",
    "seats": "they never swapped seats",
}


def headline(summary: Summary, game: str) -> str:
    """A ring, a learner's fall or course, or else who leads. It has no full stop."""
    league = league_of(summary, game)
    if league and (ring := leading_ring(league)):
        return ring_headline(league, ring)
    if league and league.cycles:
        return f"{_standing(summary, game)}. There is also a ring: {ring_words(league.cycles[0])}"
    return _standing(summary, game)


def _standing(summary: Summary, game: str) -> str:
    board = next((each for each in summary.leaderboards if each.game == game), None)
    if curve := headline_curve(summary, game):
        return learning_headline(curve)
    if drop := headline_drop(summary, game):
        earlier = f" with {drop.fell_from}" if drop.fell_from else ""
        levels = f"from {number(drop.before)}{earlier} to {number(drop.after)}"
        moved = "fell" if drop.after < drop.before else "rose"
        return f"{drop.agent} got worse: {drop.metric} {moved} {levels}"
    if (league := league_of(summary, game)) and (rated := leading_curve(league)):
        return rating_headline(rated)
    if board is None:
        return "No metric here says how well an agent plays"
    if not board.places and (imbalance := _worst_imbalance(summary, game)):
        return imbalance_headline(imbalance)
    if not board.places:
        return "Agents only played themselves, so the results say nothing of strength"

    ranked = {place.agent: place for place in board.places}
    if (found := leading_comparison(summary, game)) is None:
        alone = ranked[board.subjects[0]] if board.subjects else board.places[0]
        mean, ci = with_interval(alone.mean, alone.ci)
        sure = f" (95% interval {ci})" if alone.ci else ""
        return f"{alone.agent}: {board.metric} {mean}{sure} over {counted(alone.matches, 'match')}"

    first, second = _by_place(found, board)
    if found.verdict in ("better", "worse"):
        if found.decided_by != board.metric:  # as a guardrail may have it
            return f"{verdict_line(found)} on {found.decided_by}"
        names = (found.agent, found.baseline)
        return "{} is ahead of {}".format(*(names if found.verdict == "better" else names[::-1]))
    if found.verdict == "equivalent":
        return f"{first} and {second} are level"
    if found.doubts:
        return f"No verdict between {first} and {second}: {_IN_DOUBT[found.doubts[0].kind]}"
    if min(ranked[name].matches for name in (first, second) if name in ranked) < MIN_MATCHES:
        return f"Too early to say whether {first} is ahead of {second}"
    for ahead, behind in ((first, second), (second, first)):
        if _looks_ahead(found, ahead):
            return f"{ahead} looks ahead of {behind}, but that is not proven"
    if not any(found.units):
        return f"{first} and {second} have no like matches to compare"
    return f"Too close to call between {first} and {second}"


def _worst_imbalance(summary: Summary, game: str) -> Imbalance | None:
    own = (each for each in summary.imbalances if each.game == game)
    return max(own, key=lambda each: abs(each.mean - each.overall), default=None)


def _by_place(comparison: Comparison, board: Leaderboard) -> list[str]:
    """Its two agents, the higher on the leaderboard first."""
    places = {place.agent: at for at, place in enumerate(board.places)}
    names = comparison.agent, comparison.baseline
    return sorted(names, key=lambda name: places.get(name, len(places)))


def headline_reasons(summary: Summary, game: str) -> list[str]:
    """What stands under the headline: its figures, the active drops, and what was left out."""
    curves = [curve for curve in summary.curves if curve.game == game and curve.events]
    curves.sort(key=lambda curve: not curve.has_collapsed)
    learning = first_few(list(map(learning_sentence, curves)), _MOST_SAID, "learner")
    weak = first_few(weak_sentences(summary, game), _MOST_SAID, "weak slice")
    league, verdicts = league_of(summary, game), _verdict_reasons(summary, game)
    rated = list(map(rating_sentence, league.rating_curves if league else ()))
    rated = first_few(rated, _MOST_SAID, "learner")
    if headline_curve(summary, game):
        return [*learning, *rated, *verdicts, *weak]
    if league and leading_curve(league):
        return [*rated, *verdicts, *learning, *weak]
    return [*verdicts, *rated, *learning, *weak]


def weak_sentences(summary: Summary, game: str, agent: str | None = None) -> list[str]:
    own = (each for each in summary.weak_slices if each.game == game)
    return [weak_sentence(each) for each in own if agent in (None, each.agent)]


def headline_curve(summary: Summary, game: str) -> LearningCurve | None:
    """The curve that leads: one that collapsed, or that of a game's only agent if it moved.

    A checkpoint's drop says more than its curve does, as it names the one to go back to.
    """
    drop = headline_drop(summary, game)
    if drop and drop.fell_from:
        return None
    is_alone = all(len(each.places) < 2 for each in summary.leaderboards if each.game == game)
    curves = [curve for curve in summary.curves if curve.game == game and curve.events]
    if (league := league_of(summary, game)) and (rated := leading_curve(league)):
        is_alone = False  # its rating says more than its score against changing opponents
        curves = [c for c in curves if c.agent != rated.agent or rated.trend != "rising"]
    return next((c for c in curves if c.has_collapsed or (is_alone and not drop)), None)


def _verdict_reasons(summary: Summary, game: str) -> list[str]:
    told = {(c.game, c.agent, c.metric) for c in summary.curves if c.has_collapsed}
    first = (d for d in summary.drops if d.first and (d.game, d.agent, d.metric) not in told)
    drops = [drop_sentence(drop) for drop in first if drop.game == game]
    drops += shift_sentences(summary, game)
    drops += comparison_troubles(summary, game)
    drops += [imbalance_sentence(one) for one in summary.imbalances if one.game == game][
        :_MOST_SAID
    ]
    board = next((each for each in summary.leaderboards if each.game == game), None)
    if board is None:
        return drops
    if board.pooled:
        drops.append(f"{board.pooled:,} opponents who don't come back count as one pool.")
    league = league_of(summary, game)
    if league and not board.places:
        drops += seat_sentences(league)
    if (found := leading_comparison(summary, game)) is None:
        return drops

    reason = verdict_reason(found, _by_place(found, board)[0])
    is_of_league = league and (leading_ring(league) or leading_curve(league))
    if is_of_league or headline_drop(summary, game) or headline_curve(summary, game):
        return [*drops, f"{verdict_line(found)}. {reason}".strip(), *found.remarks]
    doubts = (doubt.text for doubt in found.doubts)
    return [*filter(None, [reason, *doubts, found.where]), *drops, *found.notes]


def shift_sentences(summary: Summary, game: str) -> list[str]:
    """The latest shift in the game, and how many came before it."""
    shifts = [shift for shift in summary.shifts if shift.game == game]
    if not shifts:
        return []
    last = shifts[-1]
    when = f"at {clock(last.began_at)}" if last.began_at else f"near match {last.match_id}"
    earlier = f" It is the latest of {len(shifts):,}." if shifts[1:] else ""
    return [
        f"A shift in the game befell all agents {when}: {last.metric} went from "
        f"{number(last.before)} to {number(last.after)}.{earlier}"
    ]


def headline_drop(summary: Summary, game: str) -> Drop | None:
    """The drop that outranks who leads: of a learner's checkpoint, or of a game's only agent."""
    is_alone = all(len(each.places) < 2 for each in summary.leaderboards if each.game == game)
    drops = [
        drop
        for drop in summary.drops
        if drop.game == game and drop.first and drop.metric in RESULT_METRICS
        if drop.fell_from or is_alone
    ]
    return max(drops, key=lambda drop: drop.detected_at or 0.0, default=None)


def leading_comparison(summary: Summary, game: str) -> Comparison | None:
    """That of the two agents that the game's data are about, if they are about two."""
    best = {name for each in summary.leaderboards if each.game == game for name in each.subjects}
    own = (each for each in summary.comparisons if each.game == game)
    return next((each for each in own if {each.agent, each.baseline} == best), None)


def _looks_ahead(comparison: Comparison, agent: str) -> bool:
    if (row := comparison.deciding_row) is None or row.ci is None:
        return False
    sign = (1 if row.better == "higher" else -1) * (1 if agent == comparison.agent else -1)
    return all(end * sign > 0 for end in row.ci)


def verdict_line(comparison: Comparison) -> str:
    return _VERDICTS[comparison.verdict].format(comparison.agent, comparison.baseline)


def verdict_reason(comparison: Comparison, first: str | None = None) -> str:
    """The figures behind a verdict, from the side of `first`. Empty where there are none."""
    if (row := comparison.deciding_row) is None or row.difference is None:
        return ""
    sign = -1 if first == comparison.baseline else 1

    def turned(ci: Range) -> Range:
        return sign * ci[::sign][0], sign * ci[::sign][1]

    sides = [(comparison.agent, row.agent_mean), (comparison.baseline, row.baseline_mean)][::sign]
    means = ", ".join(f"{name} {number(mean)}" for name, mean in sides)
    difference, ci = with_interval(sign * row.difference, row.ci and turned(row.ci), signed=True)
    own, theirs = comparison.units[::sign]
    count = counted(own, comparison.unit) + (" each" if own == theirs else f" against {theirs:,}")
    sure = f" (95% interval {ci})" if row.ci else ""
    text = f"By {row.metric} in like matches: {means}, "
    text += f"a difference of {difference}{sure}, over {count}."
    if (elo := comparison.elo) and row.metric != UNFINISHED_RATE:  # Elo lacks those matches
        gap, ci = (
            number(sign * elo.difference, 0, signed=True),
            span(turned(elo.ci), 0, signed=True),
        )
        text += f" In Elo {gap} ({ci})."
    if row.plain:
        text += " " + plain_sentence(row.plain, (comparison.agent, comparison.baseline), sign)
    if row.verdict == "equivalent" and row.margin:
        text += f" The difference is proven to be under {number(row.margin)}."
    elif row.matches_needed:
        text += f" At this rate, about {row.matches_needed:,} more matches each would decide it."
    return text


def drop_sentence(drop: Drop) -> str:
    levels = f"{drop.horizon} {drop.metric} went from {number(drop.before)}"
    if drop.fell_from:
        text = f"{drop.agent}: {levels}, which {drop.fell_from} had, to {number(drop.after)}"
    else:
        text = f"{drop.agent}: {levels} to {number(drop.after)} near match {drop.began_at_match:,}"
    if drop.began_at:
        text += f", at {clock(drop.began_at)}"
    state = " This metric raises no alert." if drop.diagnostic else ""
    if not drop.active:
        state = (
            " It had not recovered when it stopped playing." if drop.stopped else " That is over."
        )
    text = f"{text}. {drop.where}".strip()
    return f"{text} It was caught at its match {drop.detected_at_match:,}.{state}"


def seat_sentences(league: SelfPlay) -> Iterator[str]:
    for seat in league.seats:
        yield (
            f"Playing {seat.role} rather than {seat.over} is worth "
            f"{number(seat.elo, 0)} Elo ({span(seat.ci, 0)})."
            + " Ratings allow for it."
            * bool(league.ratings)
        )


def order_sentence(board: Leaderboard) -> str:
    figure = (
        "Elo, which allows for the opponents that each met" if board.by_rating else board.metric
    )
    text = (
        f"The order is by a lower bound on {figure}, so an agent with few matches stands lower "
        "than its figure alone would put it."
    )
    if any(place.mirror_games for place in board.places):
        text += f" Here {board.metric} leaves out the games in which an agent played itself."
    return text


def leaderboard_blocks(board: Leaderboard, league: SelfPlay | None, most: int) -> Iterator[Block]:
    """The first `most` places, and those of the agents that the data are about."""
    titles = [board.metric, "95% interval", "matches"] + ["Elo", "Elo, 95%"] * board.by_rating
    rows = [
        [f"{at:,}", place.agent, *with_interval(place.mean, place.ci), f"{place.matches:,}"]
        + ([number(own.elo, 0), span(own.ci, 0)] if (own := place.rating) else ["", ""])
        for at, place in enumerate(board.places, 1)
        if at <= most or place.agent in board.subjects
    ]
    columns = [TableColumn("place", "number"), TableColumn("agent")]
    columns += (TableColumn(title, "number") for title in titles)
    yield Table(columns, [row[: len(columns)] for row in rows])
    seats = seat_sentences(league) if league and board.by_rating else ()
    more = len(board.places) - len(rows)
    left_out = [f"And {counted(more, 'more agent')}."] * (more > 0)
    yield Paragraph(" ".join([*left_out, order_sentence(board), *seats]), quiet=True)
