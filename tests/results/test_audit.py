"""Six agents make 8 speeches in each of 50 games. The judge is 0.15 harsher than the rules."""

import numpy as np

from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import DecisionScore, Judgement, ScoredDecision
from gh_stream.results.audit import audits


def named(seed, gamed):
    """`gamed` is how far the rules overrate agent 0 beyond that. It is only ever audited."""
    rng, judgements = np.random.default_rng(seed), []
    for agent in range(6):
        decision = ScoredDecision(
            id="",
            episode=EpisodeKey("g", "", "m", str(agent), ""),
            metric="speech_score",
            role="",
            day=1,
            summary="",
            score=DecisionScore(overall=0.8),
        )
        judged = rng.binomial(400, 0.035 if agent else 0.025)
        scores = rng.normal(0.65 - (0 if agent else gamed), 0.15, judged).clip(0, 1)
        judgements += [Judgement(decision=decision, light_chance=1, light_score=s) for s in scores]
    return [audit.agent for audit in audits(judgements)]


def test_an_agent_that_games_the_rules_is_named_and_no_other():
    exposed = np.mean([named(seed, 0.4) == ["0"] for seed in range(300)])
    false_alarms = np.mean([bool(named(seed, 0)) for seed in range(300)])
    print(f"exposed: {exposed:.1%}; false alarms: {false_alarms:.1%}")
    assert exposed >= 0.95
    assert false_alarms <= 0.05
