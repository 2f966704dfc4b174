"""`gh-stream forget`, retirement and SIGHUP, on `serve`. The Kafka tests have their own."""

import signal

import msgspec
import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from gh_stream.config.loading import parse_config
from gh_stream.results import Aggregator
from gh_stream.runtime.http import Endpoint
from gh_stream.scoring import Scorer
from gh_stream.state import State
from tests.support.fake_judge import FakeJudge, opinions, said, status
from tests.support.play import envelope, episode
from tests.support.serve import games, means, serving, serving_here
from tests.support.services import eventually
from tests.support.werewolf import JUDGE_ALL, SEER, VILLAGER, WOLF, Game

DAY = 86_400


def duels(run, winner, loser, count):
    return [
        step | {"run_id": run}
        for match in range(count)
        for agent, outcome in ((winner, "win"), (loser, "loss"))
        for step in episode(match, outcome=outcome, agent=agent, reward=[1])
    ]


def forget(server, *arguments, answer=None):
    return CliRunner().invoke(main, ["forget", "--url", server.url, *arguments], input=answer)


def win_rates(server, **expected):
    eventually(lambda: means(server.get("/v1/report"), "win_rate") == expected)


@pytest.mark.slow
def test_it_says_what_will_go_and_removes_that_for_good(tmp_path):
    with serving_here(tmp_path) as server:
        server.post(duels("1", "a", "b", 3) + duels("2", "b", "a", 1) + duels("3", "b", "bad", 2))
        win_rates(server, a=3 / 4, b=3 / 6, bad=0)

        declined = forget(server, "--agent", "bad", answer="n\n")
        assert declined.exit_code == 1
        assert (
            "default/bad: 2 episodes in 2 matches of 1 run, which leaves it none" in declined.output
        )
        assert "with or against it stay (2)" in declined.output
        assert "default/a: 1 episode in" in forget(server, "--run", "2", "--dry-run").output
        assert forget(server, "--agent", "bad", "--game", "other", "--yes").exit_code == 2

        assert forget(server, "--agent", "bad", "--whole-matches", answer="y\n").exit_code == 0
        win_rates(server, a=3 / 4, b=1 / 4)
        assert forget(server, "--run", "2", "--yes").exit_code == 0

    with serving_here(tmp_path) as server:
        server.post(duels("2", "b", "a", 1))  # sent again
        server.report(duplicates=2)
        win_rates(server, a=1, b=0)
        assert "bad" not in server.metrics() + server.request("/v1/self-play").text
        server.post(duels("4", "bad", "b", 1))
        win_rates(server, a=1, b=0, bad=1)


def test_it_needs_the_token_and_a_name(tmp_path, monkeypatch):
    with serving_here(tmp_path, endpoint=Endpoint(port=0, token="secret")) as server:
        assert server.request("/v1/forget?agent=a", b"").status == 401
        assert "Set GH_STREAM_TOKEN" in forget(server, "--agent", "a", "--yes").output
        for query in ("", "game=chess", "agent=a&run=1", "agent=a&agent=b"):
            reply = server.request(f"/v1/forget?{query}", b"", {"Authorization": "Bearer secret"})
            assert reply.status == 400
        monkeypatch.setenv("GH_STREAM_TOKEN", "secret")
        monkeypatch.setenv("GH_STREAM_AGENT", "a")
        assert "give --agent or --run" in forget(server, "--yes").output
        assert "has no such episodes" in forget(server, "--agent", "a", "--yes").output


def test_idle_agents_retire_by_age_but_for_a_baseline():
    config = parse_config({"retire_after_days": 2, "comparisons": [{"baseline": "champion"}]})
    scorer, aggregator = Scorer(config, State()), Aggregator(config, State())

    def play(steps, then_days):
        aggregator.apply(scorer.apply([envelope(steps)]).totals)
        aggregator.pass_time(then_days * DAY)
        return {agent for _, agent in aggregator.results().versions}

    endless = episode("endless", False, agent="slow", reward=[1, 1])
    first = endless[:1] + games("slow", [1]) + games("idle", [1]) + games("champion", [1])
    assert play(first, then_days=1.5) == {"slow", "idle", "champion"}
    assert play(endless[1:], then_days=1) == {"slow", "champion"}
    assert play([], then_days=1.1) == {"champion"}


def test_a_hangup_does_not_end_serve(tmp_path):
    with serving(tmp_path) as server:
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "SIGHUP is ignored" in server.log.read_text())
        server.post(games("a", [1]))
        server.report(steps=1)


def stored(folder):
    return b"".join(path.read_bytes() for path in (folder / "data").iterdir())


def versus(match, seats, **fields):
    """Each seat is an agent, its player, the name of its opponent and its outcome."""
    return [
        step | {"player": player, "opponent": opponent, **fields}
        for agent, player, opponent, outcome in seats
        for step in episode(match, bool(outcome), outcome, agent, reward=[1] * 12)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "name", "left"),
    [("--agent", "secret-bot", {"rival"}), ("--player", "secret-user", {"rival", "secret-bot"})],
)
def test_no_byte_of_the_store_holds_what_is_forgotten(tmp_path, option, name, left):
    def match(number, won, lost):
        return versus(number, [("secret-bot", "secret-user", "", lost), ("rival", "r", name, won)])

    with serving_here(tmp_path) as server:
        server.post([step for number in range(150) for step in match(number, "win", "loss")])
        server.post(match("running", None, None) + versus("own", [("secret-bot", "x", "", "win")]))
        bad = {"agent": "secret-bot", "player": "secret-user", "reward": "?"}
        server.post([bad, {"agent": "other-bot-2"}])
        eventually(lambda: server.request("/v1/match?match_id=own").status == 200)
        eventually(lambda: option == "--player" or server.get("/v1/timeline")["timeline"])
        assert name.encode() in stored(tmp_path)

        assert "erased from the store" in forget(server, option, name, "--yes").output
        assert name.encode() not in stored(tmp_path)
        for route in ("/match?match_id=7", "/v1/match?match_id=7"):
            page = server.request(route).text
            assert ("rival" in page, name in page) == (True, False)
        assert means(server.get("/v1/report"), "win_rate") == dict.fromkeys(left, 1)
        server.post([{"match_id": "running", "agent": "rival", "player": "r", "outcome": "win"}])
        server.report(open=0)
    assert name.encode() not in stored(tmp_path)
    assert b"other-bot-2" in stored(tmp_path)


@pytest.mark.slow
def test_decisions_go_with_their_transcripts_and_waiting_reviews(tmp_path):
    records = []
    for game in (Game("ended"), Game("running")):
        game.say(SEER, "My secret words.").vote(SEER, VILLAGER).vote(VILLAGER, WOLF)
        records += [game.roles, *game.moves, *[game.end] * (game.key["match_id"] == "ended")]
    with FakeJudge(status(503)) as judge:
        config = {"judge": JUDGE_ALL["judge"] | {"url": judge.url, "audit": 1}}
        with serving_here(tmp_path, config) as server:
            server.post(msgspec.to_builtins(records))
            eventually(lambda: judge.requests)
            assert forget(server, "--agent", f"team-{SEER}", "--yes").exit_code == 0
            scores = server.get("/v1/match?game=werewolf&match_id=ended")["decisions"]
    assert [each["episode"][3] for each in scores] == [f"team-{VILLAGER}"]
    assert f"team-{SEER}".encode() not in stored(tmp_path)


@pytest.mark.slow
def test_what_the_judge_said_of_it_goes_too(tmp_path):
    game = Game("ended")
    game.vote(SEER, VILLAGER)
    with FakeJudge(said(opinions(80).replace("why", "a secret reason"))) as judge:
        config = {"judge": JUDGE_ALL["judge"] | {"url": judge.url, "audit": 1}}
        with serving_here(tmp_path, config) as server:
            server.post(msgspec.to_builtins([game.roles, *game.moves, game.end]))
            eventually(lambda: b"a secret reason" in stored(tmp_path))
            eventually(lambda: "a secret reason" in server.request("/match?match_id=ended").text)
            assert forget(server, "--agent", f"team-{SEER}", "--yes").exit_code == 0
            assert b"a secret reason" not in stored(tmp_path)


def test_an_agent_that_only_dead_letters_name_is_erased_and_its_name_stays_text(tmp_path):
    name = "bad\x1b[2J"
    with serving_here(tmp_path) as server:
        server.post([{"agent": "typo"}, *games(name, [1])])
        eventually(lambda: server.get("/v1/forget?agent=typo")["traces"]["are_stored"])
        assert forget(server, "--agent", "typo", "--yes").exit_code == 0
        assert b"typo" not in stored(tmp_path)
        assert "default/bad\\x1b[2J: 1 episode" in forget(server, "--agent", name, "--yes").output


def test_rows_that_wait_to_be_joined_are_erased_too(tmp_path):
    config = {"mappings": [{"fields": {"match_id": "m", "player": "who", "event_flag": "did"}}]}
    with serving_here(tmp_path, config) as server:
        server.post([{"m": 1, "who": "secret-user", "did": "kill"}])
        eventually(lambda: b"joining" in stored(tmp_path))
        assert server.request("/v1/forget?player=secret-user", b"").status == 200
        assert b"secret-user" not in stored(tmp_path)
