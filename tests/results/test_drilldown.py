from gh_stream.analysis.findings import WindowSampler, explain
from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import Envelope
from gh_stream.results.drilldown import worst_decisions, worst_windows
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring.catalog import Catalog
from tests.support.play import envelope, episode
from tests.support.werewolf import SEER, VILLAGER, WOLF, Game

CONFIG = parse_config({})


def test_the_worst_of_win_rate_has_no_win_and_the_latest_loss_first():
    outcomes = {"9": "loss", "10": "win", "11": "loss", "2": "loss", "3": "win"}
    steps = [s for m, outcome in outcomes.items() for s in episode(m, outcome=outcome, reward=[0])]
    sampler = WindowSampler(Catalog(CONFIG))
    report, results = run_stages([envelope(steps)], CONFIG, sampler.add)
    rows = results.episodes("default")
    (wins,) = (m for m in rows.measures(Catalog(CONFIG), "default") if m.metric == "win_rate")
    live = [each.episode.match_id for each in worst_windows(rows, "default", wins)]
    (details,) = (d for d in explain(report, results, sampler, CONFIG) if d.metric == "win_rate")
    assert live == [each.match_id for each in details.worst] == ["2", "11", "9"]


def test_of_equally_bad_decisions_the_latest_comes_first():
    votes = {"early": SEER, "good": WOLF, "late": SEER}
    records = [r for m, target in votes.items() for r in Game(m).vote(VILLAGER, target).records]
    rows = run_stages([Envelope(match_records=records)], CONFIG).results.episodes("werewolf")
    worst = worst_decisions(rows, "vote_score", 2)
    assert [each.decision.episode.match_id for each in worst] == ["late", "early"]
