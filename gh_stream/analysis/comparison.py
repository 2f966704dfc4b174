"""A head-to-head as users see it: the verdict, its unit, the Elo gap, and what it rests on."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from math import isnan

import numpy as np

from gh_stream.analysis.luck_notes import luck_notes
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.ratings import Ratings
from gh_stream.analysis.summary import Comparison, EloDifference, Verdict
from gh_stream.analysis.training_notes import training_notes
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.records.frame import Bools
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NEIGHBOURS, NONE
from gh_stream.stats.evidence import Evidence
from gh_stream.stats.grouping import compact, count_distinct
from gh_stream.stats.ratings import elo_of
from gh_stream.stats.thresholds import MIN_MATCHES, MIN_WINDOWS, NEARLY_ALL

_UNEVEN = 0.6  # the share of their matches in one role from which that is said
_WHY_THIS_UNIT = {
    "run": (
        "The runs differ beyond chance, as training seeds do, so the run is the unit. More runs "
        "would tell more; `--unit match` compares only these very runs."
    ),
    "seed": "Matches on one seed are alike beyond chance, so the seed is the unit.",
    "player": "Matches against one player are alike beyond chance, so the player is the unit.",
    NEIGHBOURS: (
        "Matches that follow one another are alike beyond chance, so the interval rests on blocks "
        "of them."
    ),
}


def comparison_of(
    head_to_head: HeadToHead, configured: bool, ratings: Ratings | None
) -> Comparison:
    league, rule = head_to_head.league, head_to_head.rule
    verdict, decided_by = head_to_head.verdict()
    main = decided_by or next(iter(head_to_head.deciding or head_to_head.measures), None)
    evidence = head_to_head.evidence(main) if main else None
    unit, units = _units(head_to_head.pairing, evidence)
    in_doubt = head_to_head.deciding if verdict == "undecided" else []
    return Comparison(
        game=league.game,
        agent=head_to_head.names[0],
        baseline=head_to_head.names[1],
        configured=configured,
        verdict=verdict,
        doubts=tuple(each for m in in_doubt for each in head_to_head.doubts.get(m, ())),
        decided_by=decided_by.metric if decided_by else None,
        decided_on=decided_by.horizon if decided_by else None,
        primary=rule.primary,
        error_rate=rule.error_rate,
        unit=unit,
        units=units,
        waiting=max(league.waiting.get(name, 0) for name in head_to_head.names),
        elo=_elo(head_to_head, ratings),
        rows=list(head_to_head.rows.values()),
        notes=(
            *_why_no_verdict(head_to_head, verdict, evidence),
            *training_notes(head_to_head),
            *(_what_ratings_say(head_to_head, ratings) if verdict == "undecided" else ()),
            *seating_notes(head_to_head.pairing, head_to_head.names),
            *_what_disagrees(head_to_head, verdict, decided_by),
            *since_notes(head_to_head),
            *luck_notes(head_to_head, main),
            *_what_it_rests_on(head_to_head, verdict, evidence),
            *_what_has_no_say(head_to_head, evidence),
        ),
    )


def _units(pairing: Pairing, evidence: Evidence | None) -> tuple[str, tuple[int, int]]:
    """What was repeated, and how many of those each agent has behind the figures."""
    if evidence is None:
        return "match", (0, 0)
    unit, samples = evidence.units.chosen, pairing.samples.take(evidence.contrast.rows)
    if unit.name not in ("match", NEIGHBOURS):
        return unit.name, evidence.contrast.counts(unit.clusters)
    games = evidence.contrast.counts(evidence.units.match.clusters)
    if samples.is_block.any():
        return "block", games
    has_copies = games != evidence.contrast.counts(compact(samples.match))
    return "distinct game" if has_copies else "match", games


def _elo(head_to_head: HeadToHead, ratings: Ratings | None) -> EloDifference | None:
    """From the matches behind the verdict, or where others took part, from ratings that agree."""
    league, result = head_to_head.league, head_to_head.result
    rated = ratings.difference(*head_to_head.names) if ratings else None
    measure = next((m for m in head_to_head.measures if m.metric == "match_score"), None)
    evidence = head_to_head.evidence(measure) if measure else None
    if not measure or not evidence or league.stakes or (result and result.metric == "rank"):
        return rated if head_to_head.since is None else None  # ratings are of all the matches
    row = head_to_head.rows[measure]
    met = float(np.mean(head_to_head.pairing.have_met[evidence.contrast.rows]))
    if not row.ci or row.difference is None:
        return rated if met < 1 else None
    signs = np.sign([row.difference, *row.ci])
    agrees = rated and (np.sign([rated.difference, *rated.ci]) == signs).all()
    in_mixed_teams = _are_in_mixed_teams(head_to_head.pairing)
    if agrees and (met < 1 or in_mixed_teams) and head_to_head.since is None:
        return rated
    if in_mixed_teams:  # a team's score is on another scale than one player's rating
        return None
    middle = (row.agent_mean + row.baseline_mean) / 2

    def in_elo(gap: float, least: float) -> float:
        ours, theirs = np.clip([middle + gap / 2, middle - gap / 2], least, 1 - least).tolist()
        # In a match between the two, both scores show the same gap.
        return (elo_of(ours) - elo_of(theirs)) / (1 + met)

    # An imagined draw keeps a clean sweep finite. Its interval reaches well beyond that.
    least = 0.5 / (row.matches + 1)
    value = in_elo(row.difference, least)
    low, high = (in_elo(end, least / 20) for end in row.ci)
    return EloDifference(difference=value, ci=(min(low, value), max(high, value)))


def _are_in_mixed_teams(pairing: Pairing) -> bool:
    """Whether either has had a team-mate that is another agent."""
    everyone, own = pairing.league.samples, pairing.samples
    if not own.has_mates.any():
        return False
    teams = everyone.take(np.isin(everyone.side, own.side[own.has_mates]))
    return bool(count_distinct(teams.side, teams.agent).max() > 1)


def _why_no_verdict(
    head_to_head: HeadToHead, verdict: Verdict, evidence: Evidence | None
) -> Iterator[str]:
    (agent, baseline), primary = head_to_head.names, head_to_head.rule.primary
    if not head_to_head.measures:
        yield "No metric has a value for both agents."
    elif evidence is None and not head_to_head.early_self:
        yield (
            f"No common ground: {agent} and {baseline} have not played against the same "
            "opponents in the same roles, or each other in both roles."
        )
    elif primary and not head_to_head.deciding:
        yield f"The primary metric {primary} has no value for both agents."
    elif not head_to_head.deciding:
        yield (
            "No metric here says which agent plays better: record an outcome or a reward, or name "
            "a primary metric."
        )
    elif verdict == "different" and len(head_to_head.deciding) > 1:
        yield "With no outcome or return to decide, each is better on some metrics."
    elif (
        evidence and evidence.units.chosen.error.value == np.inf and head_to_head.rule.unit == "run"
    ):
        yield "Each agent has one run, and a verdict by run needs several."


def _what_ratings_say(head_to_head: HeadToHead, ratings: Ratings | None) -> Iterator[str]:
    """Where the two have few like matches, their matches with others may still link them."""
    gap = ratings.difference(*head_to_head.names) if ratings else None
    if not gap or gap.ci[0] <= 0 <= gap.ci[1] or not head_to_head.result:
        return
    evidence = head_to_head.evidence(head_to_head.result)
    pairing = head_to_head.pairing
    have_met_others = (~pairing.have_met & (pairing.samples.side != NONE)).any()
    if have_met_others and (evidence is None or evidence.sequence.pairs < MIN_WINDOWS):
        ahead, behind = head_to_head.names if gap.difference > 0 else head_to_head.names[::-1]
        low, high = sorted(map(abs, gap.ci))
        yield (
            f"Their matches with others rate {ahead} {abs(gap.difference):,.0f} Elo above {behind} "
            f"(95% interval {low:,.0f} to {high:,.0f}). A verdict needs more like matches."
        )


def seating_notes(pairing: Pairing, names: tuple[str, str]) -> Iterator[str]:
    """Of the matches that the two played against each other, where those are most of theirs."""
    agent, baseline = names
    own = pairing.as_rivals & pairing.is_first
    met = pairing.match_count(own)
    if 2 * met <= min(map(pairing.match_count, pairing.sides)):
        return
    if roles := pairing.fixed_roles:
        yield (
            f"In all {met:,} of their matches, {agent} played {roles[0]} against {baseline}'s "
            f"{roles[1]}, so an advantage of the seat can't be told from skill. If seats don't "
            "matter, leave `role` out of `watch.conditions`."
        )
        return
    played, counts = np.unique(pairing.samples.role[own], return_counts=True)
    is_weighed = len(played) == 2 and "role" in pairing.league.config.watch.conditions
    if is_weighed and counts.sum() == met and counts.max() > _UNEVEN * met + 1:
        yield (
            f"{agent} played {pairing.role_name(played[counts.argmax()])} in {counts.max():,} of "
            f"their {met:,} matches. The verdict weighs both seatings alike, and the plain score "
            "does not."
        )


def since_notes(head_to_head: HeadToHead) -> Iterator[str]:
    if head_to_head.since is None:
        return
    samples, all_time = head_to_head.pairing.samples, head_to_head.all_time.samples
    first = int(samples.moment.argmin())
    when = f"match {samples.match_id[first]}"
    if np.ptp(all_time.run) and samples.run_id[first]:
        when += f" of run {samples.run_id[first]}"
    if not isnan(time := samples.time[first]):
        when += f" ({datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC)"
    yield (
        f"The difference between them changed near {when}. The figures are of the "
        f"{samples.match_count:,} matches since then, and not of the "
        f"{all_time.match_count - samples.match_count:,} before."
    )
    if changed := label_that_changed(head_to_head):
        yield changed


def label_that_changed(head_to_head: HeadToHead) -> str | None:
    """A sentence on a label that had one value before their difference changed, and one after."""
    if head_to_head.since is None:
        return None
    samples = head_to_head.all_time.samples
    is_later = samples.moment >= head_to_head.since
    for name in samples.labels[is_later][0]:
        (before, earlier), (after, later) = (
            Counter(own.get(name) for own in samples.labels[rows]).most_common(1)[0]
            for rows in (~is_later, is_later)
        )
        is_clear = min(earlier / (~is_later).sum(), later / is_later.sum()) >= NEARLY_ALL
        if is_clear and before and after and before != after:
            return (
                f"{name} went from {before} to {after} when their difference changed, so it may "
                f"depend on that. Choose one with --where {name}=VALUE."
            )
    return None


def _what_it_rests_on(
    head_to_head: HeadToHead, verdict: Verdict, evidence: Evidence | None
) -> Iterator[str]:
    if evidence is None:
        return
    agent, baseline = head_to_head.names
    samples, contrast = head_to_head.pairing.samples.take(evidence.contrast.rows), evidence.contrast
    if evidence.is_by_period:
        yield "Who played, or how all fared, varied over time, so they are compared by period."
    if evidence.design.are_apart:
        yield (
            f"{agent} and {baseline} never played in the same period, so they are compared whole. "
            "A change in the game between the two would count as a difference."
        )

    unit = evidence.units.chosen.name
    if unit in _WHY_THIS_UNIT and unit != head_to_head.rule.unit:
        yield _WHY_THIS_UNIT[unit]
    runs = compact(samples.run)
    if verdict != "undecided" and runs.max() == 1 and contrast.counts(runs) == (1, 1):
        yield (
            "The verdict rests on one run a side. It is about these two agents, and not about how "
            "they were trained: another seed of each might change it."
        )
    elif verdict != "undecided" and (samples.seed != NONE).all():
        seeds = compact(samples.seed).max() + 1
        if seeds < MIN_MATCHES and unit != "seed":
            which = "one seed" if seeds == 1 else f"{seeds} seeds"
            yield f"The verdict rests on {which}, played over and over. Others might change it."
    if samples.is_block.any():
        yield "Blocks of an endless episode serve as matches: the verdict is about this play alone."
    if (distinct := compact(samples.distinct_game).max() + 1) < samples.match_count:
        yield (
            f"The {samples.match_count:,} matches are {distinct:,} distinct games: play is "
            "deterministic, and copies of a game add no evidence. Vary the openings or the seeds."
        )


def _what_has_no_say(head_to_head: HeadToHead, evidence: Evidence | None) -> Iterator[str]:
    league, pairing = head_to_head.league, head_to_head.pairing
    samples, count = pairing.samples, pairing.match_count
    if mates := count(pairing.as_mates):
        yield f"They were team-mates in {mates:,} matches, whose results count for neither."
    if late := pairing.short_at_stop:
        yield (
            f"Play was stopped with many matches running. The last {late:,} that ended are short "
            "ones, and the figures lean towards those."
        )

    has_no_like: Bools = np.zeros(len(samples), np.bool_)
    if evidence:
        has_no_like = evidence.has_value & ~np.isin(np.arange(len(samples)), evidence.contrast.rows)
    for name, own in zip(head_to_head.names, pairing.sides, strict=True):
        played = count(own)
        if unused := count(own & has_no_like):
            yield f"{unused:,} of {name}'s {played:,} matches have no like match to be set beside."
        if mirrors := count(own & samples.is_mirror):
            yield f"{name} played itself in {mirrors:,} matches, whose results say nothing of it."
        if forfeits := count(own & samples.is_forfeit):
            yield (
                f"{name} has no result in {forfeits:,} of {played:,} matches that another player "
                "won. They count as forfeits; its other metrics may leave them out."
            )
        if unfinished := count(own & samples.is_unfinished):
            yield f"{unfinished:,} of {name}'s {played:,} matches never ended, and have no result."
        if waiting := league.waiting.get(name):
            yield f"{waiting:,} of {name}'s matches wait for earlier ones that are still running."


def _what_disagrees(
    head_to_head: HeadToHead, verdict: Verdict, decided_by: Measure | None
) -> Iterator[str]:
    """A sentence for each figure that a reader would take to contradict the verdict."""
    if decided_by is None or head_to_head.doubts.get(decided_by):
        return
    row, agent = head_to_head.rows[decided_by], head_to_head.names[0]
    opposite = {"better": "worse", "worse": "better"}.get(verdict)
    is_veto = decided_by not in head_to_head.deciding
    for word in [opposite] if opposite else ["better", "worse"]:
        against = (m.metric for m, other in head_to_head.rows.items() if other.verdict == word)
        if names := ", ".join(dict.fromkeys(against)):
            reason = "is a guardrail" if is_veto else "decides"
            yield f"{agent} is {word} on {names}, but {decided_by.metric} {reason}."
    if not opposite or row.difference is None:
        return

    pairing, sign = head_to_head.pairing, 1 if verdict == "better" else -1
    points = np.nan_to_num(pairing.samples.points) * pairing.as_rivals
    ours, theirs = (points[side].sum() for side in pairing.sides)
    if (ours - theirs) * sign < 0 and not is_veto and not pairing.as_rivals.all():
        yield (
            f"Between the two, {agent} scored {ours:,g} to {theirs:,g}. The verdict also counts "
            "their play against others."
        )
    if head_to_head.since is None and not row.plain:
        sums, weights = pairing.samples.sums(decided_by), pairing.samples.weights(decided_by)
        ours, theirs = (sums[side].sum() / weights[side].sum() for side in pairing.sides)
        if (ours - theirs) * row.difference < 0:
            yield (
                f"Their plain means of {decided_by.metric} point the other way. The verdict sets "
                "like beside like."
            )
