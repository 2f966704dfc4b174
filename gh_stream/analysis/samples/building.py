"""Make the table of samples from one game's episodes. This is the one way from those to matches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.checkpoint_names import is_surely_a_checkpoint
from gh_stream.analysis.samples.copies import distinct_games
from gh_stream.analysis.samples.people import person_met
from gh_stream.analysis.samples.seating import (
    LineUps,
    Seats,
    games_of_series,
    line_ups_of,
    sides_of,
)
from gh_stream.analysis.samples.stopping import at_the_stop
from gh_stream.analysis.samples.table import Samples
from gh_stream.analysis.samples.timing import moments_of
from gh_stream.config import Config
from gh_stream.metrics.steps import LARGEST
from gh_stream.records.frame import Bools, Floats, Ints, Objects
from gh_stream.records.identity import DEFAULT_NAME
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.records.totals_batch import Status, Sum
from gh_stream.results.episodes import Episodes
from gh_stream.results.implied_results import OUTCOME_METRICS
from gh_stream.results.judged import corrected_by_judges, judges_biases
from gh_stream.results.unfinished import cut_off
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE
from gh_stream.stats.correction import Correction
from gh_stream.stats.grouping import (
    add_up,
    compact,
    count_distinct,
    crossed,
    first_rows,
    group,
    rows_by_group,
)
from gh_stream.stats.thresholds import (
    MIN_MATCHES,
    MIN_MOVES_OF_A_COPY,
    RAKE_SHARE,
    REGULAR_OPPONENT_SHARE,
)


class Sampled(NamedTuple):
    """The table, and what its numbers stand for."""

    samples: Samples
    agents: list[str]
    roles: list[str]
    stakes: Measure | None  # the payoff that sides win from each other, where that decides
    corrections: dict[tuple[int, str], Correction]  # by agent and definition


def samples_of(
    episodes: Episodes,
    measures: Sequence[Measure],
    config: Config,
    is_in_order: bool,
    primary: Measure | None = None,
) -> Sampled:
    """`is_in_order` says that the episodes came in the order of play."""
    named = np.where(episodes.agent.astype(np.bool_), episodes.agent, DEFAULT_NAME)
    agents, (agent_of, opponent_of) = _numbered(named, episodes.opponent)
    is_block, is_waited_for = _endless_play(episodes, agent_of)
    match_of = crossed(episodes.match, episodes.block * is_block)
    sums, corrections = _judged_sums(episodes, measures, agent_of)

    # Each recorded seat is one episode, however many blocks it has.
    seat_of = np.arange(len(episodes))
    if episodes.block.any():
        seat_of = group(match_of, agent_of, episodes.episode_id)
    last_first = np.argsort(-episodes.block, kind="stable")
    recorded = last_first[first_rows(seat_of[last_first])]
    scores = {
        definition: np.column_stack([add_up(seat_of, column) for column in own.T])
        for definition, own in sums.items()
    }

    # Each seat whose opponent recorded nothing is a meeting of its own, with a seat for that one.
    lone = _without_their_opponent(match_of[recorded], agent_of[recorded], opponent_of[recorded])
    rows = np.r_[recorded, recorded[lone]]
    is_recorded = np.arange(len(rows)) < len(recorded)
    meeting = games_of_series(match_of[rows], episodes.episode_id[rows], episodes.points[rows])
    meeting[lone] = meeting[~is_recorded] = meeting.max(initial=0) + 1 + np.arange(len(lone))
    agent = np.where(is_recorded, agent_of[rows], opponent_of[rows])
    roles, role = _roles(episodes.role[rows], agent, is_recorded)
    points = np.where(is_recorded, episodes.points[rows], 1 - episodes.points[rows])

    stakes = _stakes(measures, primary, scores, meeting[is_recorded], lone, points)
    for measure in measures:
        implied = _implied(
            measure, measure == stakes, scores[measure.definition][lone], points[lone]
        )
        scores[measure.definition] = np.r_[scores[measure.definition], implied]
    seats = Seats(
        meeting=compact(meeting),
        agent=agent,
        named_opponent=np.where(is_recorded, opponent_of[rows], agent_of[rows]),
        team=np.where(is_recorded, _numbered(episodes.team)[1][0][rows], NONE),
        role=role,
        seed=_numbered(episodes.seed)[1][0][rows],
        points=points,
        rank=np.where(is_recorded, episodes.rank[rows], np.nan),
        has_stakes=scores[stakes.definition][:, 1] > 0 if stakes else np.zeros(len(rows), bool),
    )
    sides = sides_of(seats)
    line_ups = line_ups_of(seats, sides)

    match = match_of[rows]
    # The agents that come back themselves, and so can vouch for a family of names.
    regulars = frozenset(agents[n] for n in np.flatnonzero(np.bincount(agent_of) >= MIN_MATCHES))
    pattern = config.watch.checkpoints
    checkpoints = np.array([is_surely_a_checkpoint(n, pattern, regulars) for n in agents], np.bool_)
    is_pooled = _is_pooled(line_ups, match, agent[is_recorded], checkpoints)
    is_abandoned = episodes.status[rows] == Status.ABANDONED
    may_be_a_copy = is_recorded & ~is_abandoned & (episodes.steps[rows] >= MIN_MOVES_OF_A_COPY)
    moves = np.where(may_be_a_copy, episodes.moves[rows], 0)
    is_forfeit = episodes.forfeit[rows] & is_recorded
    changed_at = np.zeros(len(episodes))
    np.maximum.at(changed_at, match_of, episodes.changed_at)
    pooled_opponent = np.where(is_pooled, line_ups.opponent, NONE)
    players = np.where(is_recorded, _numbered(episodes.player)[1][0][rows], NONE)
    person = person_met(seats.meeting, agent, players)
    run = _numbered(episodes.run_id)[1][0][rows]
    moment = moments_of(episodes, match_of, is_in_order)[rows]
    is_cut_off = cut_off(episodes, config.abandon_after_seconds)[rows]
    samples = Samples(
        order=episodes.order[first_rows(match_of)][match],
        episode=rows,
        agent=agent,
        is_recorded=is_recorded,
        match=match,
        meeting=seats.meeting,
        side=sides,
        has_mates=line_ups.has_mates,
        is_mirror=line_ups.is_mirror,
        opponent=line_ups.opponent,
        line_up=np.where(is_pooled, NONE, line_ups.line_up),
        role=role,
        labels=episodes.labels[rows],
        distinct_game=distinct_games(match, crossed(agent, role), seats.seed, moves, points),
        seed=seats.seed,
        player=np.where(person != NONE, len(agents) + person, pooled_opponent),
        run=run,
        moment=moment,
        time=episodes.time[rows],
        training_step=np.where(is_recorded, episodes.training_step[rows], np.nan),
        turn=episodes.turn[first_rows(seat_of)][seat_of[rows]],
        changed_at=changed_at[match],
        is_running=add_up(match_of, is_waited_for)[match] > 0,
        is_at_stop=at_the_stop(crossed(run, agent), match, moment, is_cut_off),
        points=points,
        rank=seats.rank,
        is_block=is_block[rows],
        is_unfinished=is_abandoned & ~episodes.forfeit[rows],
        is_forfeit=is_forfeit,
        run_id=episodes.run_id[rows],
        match_id=episodes.match_id[rows],
        scores=scores,
        luck=np.r_[_luck(episodes, seat_of), np.full((len(lone), 2), np.nan)],
    )
    return Sampled(samples, agents, roles, stakes, corrections)


def _numbered(*columns: Objects) -> tuple[list[str], list[Ints]]:
    """The names in these columns in order, and each column as places among them, or `NONE`."""
    groups = [group(column) for column in columns]
    own_names = [c[first_rows(own)].tolist() for c, own in zip(columns, groups, strict=True)]
    names = sorted({name for own in own_names for name in own} - {""})
    places = {name: place for place, name in enumerate(names)} | {"": NONE}
    return names, [
        np.array([places[name] for name in own], np.int64)[numbers]
        for own, numbers in zip(own_names, groups, strict=True)
    ]


def _endless_play(episodes: Episodes, agents: Ints) -> tuple[Bools, Bools]:
    """Which rows are blocks that stand in for matches, and which are running and waited for."""
    is_block, is_waited_for = np.zeros(len(episodes), np.bool_), episodes.running.copy()
    for rows in rows_by_group(agents) if episodes.block.any() else ():
        own = episodes.take(rows)
        is_block[rows] = own.is_endless
        all_run = np.isin(own.match, own.match[own.running]).all()
        if all_run and not own.is_endless:  # many endless episodes: none will ever be over
            is_waited_for[rows[own.block > 0]] = False
    return is_block, is_waited_for


def _judged_sums(
    episodes: Episodes, measures: Sequence[Measure], agents: Ints
) -> tuple[dict[str, Floats], dict[tuple[int, str], Correction]]:
    """Each row's sum, weight and windows. Where a judge has corrected a sum, the corrected one."""
    sums = {m.definition: episodes.scores[m.definition][:, : Sum.LENGTH] for m in measures}
    corrections = {}
    has_decisions = any(measure.horizon == DECISION_HORIZON for measure in measures)
    biases = judges_biases(episodes) if has_decisions else {}
    for measure in measures:
        if measure.horizon == DECISION_HORIZON:
            own = sums[measure.definition] = sums[measure.definition].copy()
            for rows in rows_by_group(agents):
                correction = corrected_by_judges(episodes.take(rows), measure, biases)
                own[rows, 0] = correction.sums
                corrections[int(agents[rows[0]]), measure.definition] = correction
    return sums, corrections


def _luck(episodes: Episodes, seat_of: Ints) -> Floats:
    """Each recorded seat's luck and action luck, over all its blocks. NaN where it logged none."""
    sums = np.full((seat_of.max(initial=-1) + 1, 2), np.nan)
    for at, column in enumerate((episodes.luck, episodes.action_luck)):
        if (is_logged := np.abs(column) < LARGEST).any():
            totals = add_up(seat_of, np.where(is_logged, column, 0.0))
            sums[:, at] = np.where(add_up(seat_of, is_logged) > 0, totals, np.nan)
    return sums


def _without_their_opponent(match: Ints, agent: Ints, opponent: Ints) -> Ints:
    """The seats that name an opponent who has no other seat in their match."""
    cells = crossed(np.r_[match, match], np.r_[agent, opponent])
    own, theirs = cells[: len(match)], cells[len(match) :]
    present = np.bincount(own, minlength=len(cells))[theirs] - (own == theirs)
    return np.flatnonzero((opponent != NONE) & (present == 0))


def _roles(given: Objects, agent: Ints, is_recorded: Bools) -> tuple[list[str], Ints]:
    """In a game of two roles, an opponent that recorded nothing had the other one."""
    names, (role,) = _numbered(given)
    is_implied = ~is_recorded & (role != NONE)
    if len(names) == 1:
        # One that has played in this very role shows that both sides have it.
        is_implied &= ~np.isin(agent, agent[is_recorded])
        names.append(f"not {names[0]}")
    return names, np.where(is_implied, 1 - role, role) if len(names) == 2 else role


def _stakes(
    measures: Sequence[Measure],
    primary: Measure | None,
    scores: dict[str, Floats],
    meeting: Ints,
    lone: Ints,
    points: Floats,
) -> Measure | None:
    """The primary metric, or with no outcomes the return, if what one side wins another loses.

    That is so where it takes both signs, and mostly cancels in meetings that all sides recorded.
    """
    returns = (m for m in measures if m.metric == "episode_return" and np.isnan(points).all())
    if (measure := primary or next(returns, None)) is None:
        return None
    payoffs, meeting = scores[measure.definition][:, 0], compact(meeting)
    is_shared = np.bincount(meeting) > 1
    if not (len(lone) or is_shared.any()) or not payoffs.min() < 0 < payoffs.max():
        return None
    left_over = np.abs(add_up(meeting, payoffs))[is_shared].sum()
    staked = add_up(meeting, np.abs(payoffs))[is_shared].sum()
    return measure if left_over <= RAKE_SHARE * staked else None


def _implied(measure: Measure, is_stakes: bool, scores: Floats, points: Floats) -> Floats:
    """The scores of the opponents of seats that have these scores and points."""
    if measure.metric in OUTCOME_METRICS:
        values = np.floor(1 - points) if measure.metric == "win_rate" else 1 - points
        is_known = ~np.isnan(values)
        return np.column_stack([np.nan_to_num(values), is_known, is_known])
    return scores * [-1, 1, 1] if is_stakes else np.zeros_like(scores)


def _is_pooled(line_ups: LineUps, match: Ints, recorded: Ints, checkpoints: Bools) -> Bools:
    """Whether a seat's opponents don't come back, as people don't. A checkpoint is never pooled."""
    opponent = line_ups.opponent
    matches = count_distinct(line_ups.line_up, match)
    is_stranger = (opponent != NONE) & ~np.isin(opponent, recorded)
    is_rare = matches < REGULAR_OPPONENT_SHARE * (match.max(initial=0) + 1)
    is_pooled = (matches < MIN_MATCHES) | (is_stranger & is_rare)
    return is_pooled & ~((opponent != NONE) & checkpoints[opponent])
