"""A head-to-head as users see it: the verdict, its unit, the Elo gap, and what it left out."""

from collections.abc import Iterator

import numpy as np

from gh_stream.analysis.ratings import Ratings
from gh_stream.analysis.summary import Comparison, EloDifference, Verdict
from gh_stream.analysis.verdicts import Evidence, HeadToHead
from gh_stream.records.frame import Bools
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.ratings import elo_of

_OUTLIERS_NAMED = 3


def comparison_of(
    head_to_head: HeadToHead, configured: bool, ratings: Ratings | None
) -> Comparison:
    league, rule, pairing = head_to_head.league, head_to_head.rule, head_to_head.pairing
    verdict, decided_by = head_to_head.verdict()
    main = decided_by or next(iter(head_to_head.deciding or head_to_head.measures), None)
    evidence = head_to_head.evidence[main] if main else None
    matches = pairing.matches
    sides = [pairing.used & (pairing.is_b == is_b) for is_b in (False, True)]
    if evidence and evidence.by_run:
        unit, units = "run", [len(set(matches.run_id[side].tolist())) for side in sides]
    else:
        unit, units = "match", [int((side & pairing.is_original).sum()) for side in sides]
        if matches.stands_in.any():
            unit = "block"
        elif not pairing.is_original.all():
            unit = "distinct game"
    return Comparison(
        game=league.game,
        agent=head_to_head.names[0],
        baseline=head_to_head.names[1],
        configured=configured,
        verdict=verdict,
        decided_by=decided_by.metric if decided_by else None,
        decided_on=decided_by.horizon if decided_by else None,
        primary=rule.primary,
        error_rate=rule.error_rate,
        unit=unit,
        units=(units[0], units[1]),
        waiting=max(league.waiting.get(name, 0) for name in head_to_head.names),
        elo=_elo(head_to_head, ratings),
        rows=list(head_to_head.rows.values()),
        notes=(
            *_why_no_verdict(head_to_head, verdict),
            *_what_counts(head_to_head, evidence),
            *_what_is_left_out(head_to_head),
            *_what_disagrees(head_to_head, verdict, decided_by),
        ),
    )


def _elo(head_to_head: HeadToHead, ratings: Ratings | None) -> EloDifference | None:
    """From the matches behind the verdict, or where others took part, from ratings that agree."""
    rated = ratings.difference(*head_to_head.names) if ratings else None
    rows = (row for row in head_to_head.rows.values() if row.metric == "match_score")
    row, pairing, result = next(rows, None), head_to_head.pairing, head_to_head.result
    if not row or not row.ci or row.difference is None or (result and result.metric == "rank"):
        return rated
    met = float(np.mean(pairing.met[pairing.used]))
    if rated and met < 1 and (np.sign(rated.ci) == np.sign(row.ci)).all():
        return rated
    middle = (row.agent_mean + row.baseline_mean) / 2

    def in_elo(gap: float, least: float) -> float:
        ours, theirs = (min(max(middle + half, least), 1 - least) for half in (gap / 2, -gap / 2))
        # In a match between the two, both scores show the same gap.
        return (elo_of(ours) - elo_of(theirs)) / (1 + met)

    # An imagined draw keeps a clean sweep finite. Its interval reaches well beyond that.
    least = 0.5 / (row.matches + 1)
    value, (low, high) = in_elo(row.difference, least), (in_elo(end, least / 20) for end in row.ci)
    return EloDifference(difference=value, ci=(min(low, value), max(high, value)))


def _why_no_verdict(head_to_head: HeadToHead, verdict: Verdict) -> Iterator[str]:
    (agent, baseline), pairing, primary = (
        head_to_head.names,
        head_to_head.pairing,
        head_to_head.rule.primary,
    )
    if not pairing.used.any():
        yield (
            f"No common ground: {agent} and {baseline} have not played against the same "
            "opponents in the same roles, or each other in both roles."
        )
    elif not head_to_head.measures:
        yield "No metric has a value for both agents."
    elif primary and not head_to_head.deciding:
        yield f"The primary metric {primary} has no value for both agents."
    elif not head_to_head.deciding:
        yield (
            "No metric here says which agent plays better: record an outcome or a reward, or name "
            "a primary metric."
        )
    elif verdict == "different" and len(head_to_head.deciding) > 1:
        yield "With no outcome or return to decide, each is better on some metrics."
    if seats := pairing.fixed_seats:
        yield (
            f"{agent} always played {seats[0]} against {baseline}'s {seats[1]}, so an advantage of "
            "the seat can't be told from skill. If seats don't matter, leave `role` out of "
            "`watch.conditions`."
        )
    if uneven := pairing.uneven_seats:
        yield (
            f"{agent} played {uneven[0]} in {uneven[1]:,} of their {uneven[2]:,} matches. The "
            "verdict weighs both seatings alike, and the plain score does not."
        )
    if pairing.as_mates.any():
        count = int(pairing.as_mates.sum()) // 2
        yield f"They were team-mates in {count:,} matches, whose results count for neither."


def _what_counts(head_to_head: HeadToHead, evidence: Evidence | None) -> Iterator[str]:
    league, pairing = head_to_head.league, head_to_head.pairing
    for name in head_to_head.names:
        if earlier := len(league.played(name)) - len(league.current(name)):
            yield (
                f"{name}'s results changed near its match {league.current(name).turn[0]:,}, so its "
                f"{earlier:,} earlier matches no longer count."
            )
    if evidence and evidence.by_run:
        if evidence.by_run.interval() is None:
            yield "Each agent has one run, and a verdict by run needs several."
        elif head_to_head.rule.unit is None:
            yield (
                "An agent's runs differ beyond chance, as training seeds do, so each run counts "
                "once. More runs would tell more; `--unit match` compares only these very runs."
            )
    if pairing.matches.stands_in.any():
        yield "Blocks of an endless episode serve as matches: the verdict is about this play alone."
    if not pairing.is_original.all():
        games = pairing.matches.game_played
        matches, distinct = len(np.unique(pairing.matches.match)), len(np.unique(games))
        yield (
            f"The {matches:,} matches are {distinct:,} distinct games: copies of a game, with the "
            "same moves, add no evidence. Vary the openings or the seeds."
        )


def _what_is_left_out(head_to_head: HeadToHead) -> Iterator[str]:
    league, pairing, matches = (
        head_to_head.league,
        head_to_head.pairing,
        head_to_head.pairing.matches,
    )
    for is_b, name in enumerate(head_to_head.names):
        own: Bools = pairing.is_b == is_b
        played = int(own.sum())
        if pairing.used.any() and (unused := int((own & ~pairing.used).sum())):
            yield f"Left out for want of a like match: {unused:,} of {name}'s {played:,}."
        if forfeits := int(matches.forfeit[own].sum()):
            yield (
                f"{name} has no result in {forfeits:,} of {played:,} matches that another player "
                "won. They count as forfeits; its other metrics may leave them out."
            )
        if unfinished := int(matches.unfinished[own].sum()):
            yield f"{unfinished:,} of {name}'s {played:,} matches never ended, and have no result."
        if waiting := league.waiting.get(name):
            yield f"{waiting:,} of {name}'s matches wait for earlier ones that are still running."
    named: dict[int, list[str]] = {}
    for measure, evidence in head_to_head.evidence.items():
        for row in evidence.outliers.tolist():
            named.setdefault(row, []).append(f"{measure.metric} {evidence.values[row]:,.10g}")
    for row in list(named)[:_OUTLIERS_NAMED]:
        run = f" of run {matches.run_id[row]}" if matches.run_id[row] else ""
        yield (
            f"An outlier is left out: {matches.agent[row]}'s match {matches.match_id[row]}{run} "
            f"has {' and '.join(named[row])}, far from all others. If it is real, the means differ."
        )
    if len(named) > _OUTLIERS_NAMED:
        yield f"So are {len(named) - _OUTLIERS_NAMED:,} more outliers."


def _what_disagrees(
    head_to_head: HeadToHead, verdict: Verdict, decided_by: Measure | None
) -> Iterator[str]:
    """A sentence for each figure that a reader would take to contradict the verdict."""
    if decided_by is None:
        return
    row, agent = head_to_head.rows[decided_by], head_to_head.names[0]
    opposite = {"better": "worse", "worse": "better"}.get(verdict)
    against = [
        (m, r.verdict)
        for m, r in head_to_head.rows.items()
        if r.verdict == opposite or (not opposite and r.verdict in ("better", "worse"))
    ]
    is_veto = decided_by not in head_to_head.deciding
    for word in ("better", "worse"):
        if names := ", ".join(dict.fromkeys(m.metric for m, found in against if found == word)):
            reason = "is a guardrail" if is_veto else "decides"
            yield f"{agent} is {word} on {names}, but {decided_by.metric} {reason}."
    if not opposite or row.difference is None:
        return
    pairing, side = head_to_head.pairing, 1 if verdict == "better" else -1
    points = np.nan_to_num(pairing.matches.points) * (pairing.met & ~pairing.as_mates)
    ours, theirs = points[~pairing.is_b].sum(), points[pairing.is_b].sum()
    if (ours - theirs) * side < 0 and not is_veto and not pairing.uneven_seats:
        yield (
            f"Between the two, {agent} scored {ours:,g} to {theirs:,g}. The verdict also counts "
            "their play against others, or goes by another metric."
        )
    evidence = head_to_head.evidence[decided_by]
    recent = (
        head_to_head.league.config.rolling_matches if head_to_head.league.clock is not None else 0
    )
    a, b = (evidence.values[evidence.rows_of(is_b)][-recent:].mean() for is_b in (False, True))
    if (a - b) * row.difference < 0:
        yield (
            f"Their plain means of {decided_by.metric} point the other way. The verdict sets like "
            "beside like, over all the matches that count."
        )
