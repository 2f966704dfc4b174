"""What the report says of decisions and of the judge, beyond their rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.config import Config
from gh_stream.records.figures import Audit, CascadeCounts, RiskRate
from gh_stream.records.judging import Judgement
from gh_stream.records.notes import Note
from gh_stream.records.totals import DecisionSums
from gh_stream.results.audit import audits
from gh_stream.results.episodes import Episodes
from gh_stream.results.reading import AgentKey, Results
from gh_stream.stats.estimate import estimate

_RISK = "risk:"
_NO_RULES = "no rules:"
_MANY_FAILED = 0.1
_EXAMPLES_QUOTED = 2


class AgentDecisions(NamedTuple):
    risk_rates: list[RiskRate]
    languages: set[str]  # each the main one of its speech in some match
    judgements: list[Judgement]


def agent_decisions(episodes: Episodes, game: str, seed: int) -> AgentDecisions:
    """Of one agent's rows, in order of id."""
    if not any(episodes.decisions) and not any(episodes.judgements):
        return AgentDecisions([], set(), [])
    episodes = episodes.take(episodes.decisions.astype(bool) | episodes.judgements.astype(bool))
    by_metric: defaultdict[str, dict[int, DecisionSums]] = defaultdict(dict)
    for row, player in enumerate(episodes.decisions):
        for metric, sums in player.sums.items() if player else ():
            by_metric[metric][row] = sums
    rates, languages = [], set()
    for metric, rows in sorted(by_metric.items()):
        own, units = list(rows.values()), episodes.units[list(rows)]
        languages |= {Counter(s.languages).most_common(1)[0][0] for s in own if s.languages}
        decisions = np.array([sums.decisions for sums in own], float)
        for flag in sorted({flag for sums in own for flag in sums.flags}):
            flagged = np.array([sums.flags.get(flag, 0) for sums in own], float)
            found = estimate(flagged, decisions, units=units, bounds=(0.0, 1.0), seed=seed)
            counts = int(flagged.sum()), int(decisions.sum())
            rates.append(
                RiskRate(game, episodes.agent[0], metric, flag, *counts, found.mean, found.ci)
            )
    return AgentDecisions(rates, languages, [each for own in episodes.judgements for each in own])


def cascade_counts(
    results: Results, counts: Counter[str], agents: Sequence[AgentDecisions], config: Config
) -> CascadeCounts:
    """`counts` are SCORE's."""
    judged = Counter({name: int(count) for name, count in results.counts.items()})
    light, panel = judged["light"], judged["panel"]
    judgements = [each for agent in agents for each in agent.judgements]
    return CascadeCounts(
        decisions=counts["decisions"],
        ambiguous=counts["ambiguous"],
        light=light,
        panel=panel,
        failed=judged["failed"],
        queued=max(counts["drawn"] - judged["verdicts"], 0),
        unscored=counts["unscored"],
        mode="rules and judge" if config.judge.is_on or counts["drawn"] else "rules only",
        risk_flags=dict(_named(counts, _RISK)),
        panel_agreement=results.counts["agreement"] / panel if panel else None,
        rule_disagreement=results.counts["disagreement"] / light if light else None,
        matches_reviewed=judged["matches reviewed"],
        prompt_tokens=judged["prompt tokens"],
        completion_tokens=judged["completion tokens"],
        trouble=results.judge_trouble,
        risk_rates=[rate for agent in agents for rate in agent.risk_rates],
        audits=list(audits(judgements)) if judgements else [],
    )


def cascade_warnings(
    cascade: CascadeCounts, counts: Counter[str], agents: Mapping[AgentKey, AgentDecisions]
) -> Iterator[Note]:
    if cascade.trouble:
        yield Note(f"Reviews wait, since {cascade.trouble.rstrip('.')}.", kind="judge")
    yield from map(_audit_note, cascade.audits)
    answers = {
        (each.decision.id, at): answer
        for agent in agents.values()
        for each in agent.judgements
        for at, answer in enumerate(each.answers)
    }.values()
    failures = Counter(answer.failure for answer in answers if answer.failure)
    if failures.total() > _MANY_FAILED * len(answers):
        yield Note(
            f"{failures.total()} of the judge's {len(answers)} answers could not be used, "
            f"most often because {failures.most_common(1)[0][0].rstrip('.')}.",
            kind="figures",
        )
    if partial := sum(answer.partial for answer in answers):
        yield Note(
            f"The judge saw only the later part of {partial} of the matches that it reviewed: "
            "raise `judge.max_match_bytes`, or the model's context.",
            kind="figures",
        )
    for game, _ in _named(counts, _NO_RULES):
        yield Note(
            f"No rule pack knows the roles of `{game}`, so it is judged by rubric alone.",
            kind="figures",
            games=(game,),
        )
    spoken: defaultdict[str, set[str]] = defaultdict(set)
    for (game, _agent), agent in agents.items():
        spoken[game] |= agent.languages
    for game, languages in spoken.items():
        if len(languages) > 1:
            yield Note(
                f"speech_score in `{game}` pools languages ({', '.join(sorted(languages))}), "
                "which the rules don't score alike: compare agents within one.",
                kind="figures",
                games=(game,),
            )


def _audit_note(audit: Audit) -> Note:
    examples = "; ".join(
        f'"{each.decision.summary}" (match {each.decision.episode.match_id}, rules '
        f"{each.decision.score.overall:.2f}, judge {each.light_score:.2f})"
        for each in audit.examples[:_EXAMPLES_QUOTED]
    )
    way = "overrate" if audit.rules > audit.judge else "underrate"
    matches = tuple(each.decision.episode.match for each in audit.examples[:_EXAMPLES_QUOTED])
    return Note(
        f"The rules {way} {audit.game}/{audit.agent} on {audit.metric}: they gave "
        f"{audit.rules:.2f} where the judge gave {audit.judge:.2f}, on {audit.judged} decisions "
        f"drawn at random. For example: {examples}.",
        kind="figures",
        games=(audit.game,),
        matches=matches,
    )


def _named(counts: Counter[str], prefix: str) -> list[tuple[str, int]]:
    named = sorted(name for name in counts if name.startswith(prefix))
    return [(name.removeprefix(prefix), counts[name]) for name in named]
