"""Where the judge finds the rules far off for one agent, as it would for one that games them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import sqrt
from statistics import fmean

from gh_stream.records.figures import Audit
from gh_stream.records.judging import Judgement

FAR_OFF = 0.2
_LEAST_JUDGED = 3
_EXAMPLES = 3
_FALSE_ALARMS = 0.05  # among all the agents of one metric
_LEAST_SPREAD = 0.1


def audits(judgements: Sequence[Judgement]) -> Iterator[Audit]:
    """A judge may be harsher or kinder than the rules to all, so agents are set against others."""
    rows: defaultdict[tuple[str, str], dict[str, list[Judgement]]] = defaultdict(dict)
    for each in judgements:
        if each.light_score is not None:
            episode = each.decision.episode
            rows[episode.game, each.decision.metric].setdefault(episode.agent, []).append(each)
    for (game, metric), by_agent in sorted(rows.items()):
        gaps = {agent: list(map(_gap, own)) for agent, own in by_agent.items()}
        for agent in sorted(_far_off(gaps)):
            own, direction = by_agent[agent], -1 if fmean(gaps[agent]) > 0 else 1
            own.sort(key=lambda each: (direction * _gap(each), each.decision.id))
            rules = fmean(each.decision.score.overall for each in own)
            judge = rules + fmean(gaps[agent])
            yield Audit(game, agent, metric, len(own), rules, judge, own[:_EXAMPLES])


def _far_off(gaps: dict[str, list[float]]) -> Iterator[str]:
    from scipy.special import stdtrit

    means = {agent: fmean(own) for agent, own in gaps.items()}
    count, total = sum(map(len, gaps.values())), sum(map(sum, gaps.values()))
    freedom = count - len(gaps) + 1
    squares = sum((gap - means[agent]) ** 2 for agent, own in gaps.items() for gap in own)
    spread = sqrt((squares + _LEAST_SPREAD**2) / freedom)
    bar = spread * stdtrit(freedom, 1 - _FALSE_ALARMS / 2 / len(gaps))
    for agent, own in gaps.items():
        others = count - len(own)
        usual = (total - sum(own)) / others if others else 0.0
        noise = bar * sqrt(1 / len(own) + (1 / others if others else 0))
        stands_out = abs(means[agent] - usual) > max(noise, FAR_OFF)
        if (
            stands_out
            and len(own) >= _LEAST_JUDGED
            and abs(means[agent]) > max(abs(usual), FAR_OFF)
        ):
            yield agent


def _gap(judgement: Judgement) -> float:
    assert judgement.light_score is not None
    return judgement.light_score - judgement.decision.score.overall
