"""Live input under ids that have been used: a replay counts once, and anything else counts too."""

import random

import msgspec
import pytest

from gh_stream.config import Config
from gh_stream.records.envelope import Envelope
from gh_stream.results import Aggregator, Reporter
from gh_stream.scoring import Scorer, restarts
from gh_stream.state import State
from tests.support.play import envelope, episode, random_episode
from tests.support.serve import games, means, serving_here
from tests.support.services import eventually
from tests.support.werewolf import SEER, VILLAGER, WOLF, Game


def live(steps, each=None, restarting=False):
    """The report and the table, after bodies of `each` records."""
    config, state, each = Config(), State(), each or len(steps)
    scorer, aggregator = Scorer(config, state, reorder_seconds=3), Aggregator(config, State())
    for start in range(0, len(steps), each):
        aggregator.apply(scorer.apply([envelope(steps[start : start + each])]).totals)
        if restarting:
            state = State(state.everything())
            scorer = Scorer(config, state, reorder_seconds=3)
    aggregator.apply(scorer.pass_time(5).totals)
    return Reporter(config).report(aggregator.results()), aggregator.results().episodes("default")


def mean(report, metric):
    return next(row.mean for row in report.rows if row.metric == metric and row.is_overall)


def cautions(report):
    return [text for text in report.warnings if text.startswith("Caution")]


def run(outcome, rewards, matches=3):
    return [step for m in range(matches) for step in episode(m, outcome=outcome, reward=rewards)]


def with_own_end(steps, outcome):
    return [*steps, {"record": "episode_end", "match_id": 0, "agent": "a", "outcome": outcome}]


@pytest.mark.parametrize(("each", "restarting"), [(None, False), (1, True), (4, False)])
@pytest.mark.parametrize(
    ("outcome", "rewards"),
    [
        ("loss", [1, 2, 3]),
        ("win", [5, 2, 3]),
        ("win", [1, 5, 3]),
        ("win", [1, 2]),
        ("win", [1, 2, 3, 4]),
    ],
)
def test_a_restarted_game_counts_and_replays_of_either_run_do_not(
    outcome, rewards, each, restarting
):
    first, second = run("win", [1, 2, 3]), run(outcome, rewards)
    report, table = live(first + second + first + second, each, restarting)
    assert sorted(table.match_id) == ["0", "0 (use 2)", "1", "1 (use 2)", "2", "2 (use 2)"]
    assert mean(report, "episode_return") == pytest.approx((6 + sum(rewards)) / 2)
    assert mean(report, "win_rate") == (1 if outcome == "win" else 0.5)
    assert report.input.steps == len(first + second)
    assert "count as new: 3 of 6" in cautions(report)[0]


@pytest.mark.parametrize("each", [None, 1, 2])
@pytest.mark.parametrize("rewards", [[7, 7, 7, 7, 7], [1, 7, 1, 1, 1], [1, 7], [1, 1]])
def test_an_episode_that_was_cut_off_is_not_spliced_with_the_next(rewards, each):
    report, _ = live(episode(0, False, reward=[1, 1, 1]) + run("win", rewards, 1), each)
    assert mean(report, "episode_return") == sum(rewards)
    assert (report.input.episodes, report.input.abandoned, report.input.open) == (2, 1, 0)


@pytest.mark.parametrize("each", [None, 1])
def test_a_longer_game_does_not_void_the_one_whose_ids_it_takes(each):
    first = with_own_end(episode(0, False, reward=[1, 1]), "win")
    report, _ = live(first + with_own_end(episode(0, False, reward=[1] * 4), "loss"), each)
    assert (mean(report, "episode_return"), mean(report, "win_rate")) == (3, 0.5)


def test_results_alone_are_told_apart_by_their_time_once_a_run_has_restarted():
    def results(outcomes, time):
        return [
            {"match_id": match, "outcome": outcome, "timestamp": time + match}
            for match, outcome in enumerate(outcomes)
        ]

    first, second = results(["win"] * 4, 1.7e9), results(["loss", "win", "win", "win"], 1.8e9)
    assert live(first + results(["win"] * 4, 1.9e9))[0].input.episodes == 4
    assert mean(live(first + second + first + second)[0], "win_rate") == 7 / 8


def test_an_endless_game_goes_on_after_a_restart():
    report, _ = live(episode(0, False, reward=[1] * 50) + episode(0, False, reward=[2] * 9), 5)
    assert (report.input.steps, report.input.open, report.input.abandoned) == (59, 1, 1)


@pytest.mark.parametrize("seed", range(6))
def test_parts_of_a_replay_are_never_taken_for_new_play(seed):
    rng = random.Random(seed)
    steps = [step for match in range(4) for step in random_episode(rng, match, 30)]
    config = Config()
    scorer = Scorer(config, State(), reorder_seconds=3)
    sent = []
    for start in range(0, len(steps), 7):
        sent += envelope(steps[start : start + 7]).frames
        scorer.apply([envelope(steps[start : start + 7])])
        scorer.apply([Envelope(rng.sample(sent, min(len(sent), 3)))])
        scorer.pass_time(1)
    scorer.pass_time(5)
    for each in (1, 11, len(steps)):
        scorer.apply(envelope(steps[at : at + each]) for at in range(0, len(steps), each))
    counts = scorer.pass_time(5).totals.progress.counts
    assert (counts["episodes"], counts["steps"], counts.get("clashes")) == (4, len(steps), None)


def test_what_cannot_be_counted_gets_a_caution(monkeypatch):
    monkeypatch.setattr(restarts, "MAX_USES", 3)
    report, _ = live([step for reward in range(5) for step in run("win", [reward, 1], 1)])
    assert report.input.episodes == 3
    assert "left out: 4 of 10" in cautions(report)[1]
    report, _ = live(run("win", [1], 1) + episode(0, outcome="loss", first=10, reward=[1, 1]))
    assert "left out: 2 of 3" in cautions(report)[0]


@pytest.mark.parametrize("each", [None, 1, 3])
@pytest.mark.parametrize("in_turns", [False, True])
def test_players_who_differ_only_by_role_are_two(each, in_turns):
    white = episode(0, outcome="win", reward=[1, 1], role=["white"] * 2)
    black = episode(0, outcome="loss", reward=[0, -1], role=["black"] * 2)
    steps = [white[0], black[0], white[1], black[1]] if in_turns else white + black
    report, table = live(steps + steps[::-1], each, restarting=True)
    assert sorted(zip(table.role, table.points, strict=True)) == [("black", 0), ("white", 1)]
    assert (mean(report, "episode_return"), cautions(report)) == (0.5, [])


def test_other_roles_begin_a_new_match_of_decisions():
    def played(target, shift=0):
        game = Game().vote(SEER, target).vote(WOLF, SEER)
        for seat in game.roles.players:
            seat.agent = f"team-{int(seat.player) + shift}"
        return msgspec.to_builtins([game.roles, *game.moves, game.end])

    first, second = played(WOLF), played(VILLAGER, shift=1)
    report, _ = live(first + second + first + second, 1, restarting=True)
    assert (report.cascade.decisions, report.input.duplicates, cautions(report)) == (4, 4, [])
    assert "which do not repeat it, are left out: 1" in cautions(live(first + played(SEER))[0])[0]


def test_the_checks_of_files_run_live():
    steps = [
        step
        for match, outcomes in enumerate([("win", "win"), ("win", "loss")])
        for agent, outcome in zip(("Bot", "bot"), outcomes, strict=True)
        for step in episode(match, outcome=outcome, agent=agent, reward=[1])
    ]
    report, _ = live([*steps, {"match_id": 9, "step_id": 0}, {"reward": 1}])
    assert "Records were rejected: 1 of 6" in cautions(report)[0]
    for words in ("spelled alike", "in 1 such matches both won", "name no agent"):
        assert words in " ".join(report.warnings)


def test_the_live_page_does_not_call_reused_ids_sound(tmp_path):
    with serving_here(tmp_path) as server:
        server.post(games("a", [1] * 4, steps=2))
        eventually(lambda: "Data is sound" in server.request("/").text)
        server.post(games("a", [0] * 4, steps=2))
        assert means(server.report(episodes=8, duplicates=0), "win_rate") == {"a": 0.5}
        page = server.request("/").text
    assert "Data is sound" not in page
    assert "under the ids of an earlier one" in page
