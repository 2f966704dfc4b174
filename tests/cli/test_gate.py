import json

import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from tests.support.files import write_lines
from tests.support.services import public_data

OUTCOMES = {1: "win", 0.5: "draw", 0: "loss"}


def gate(*arguments):
    return CliRunner().invoke(main, ["gate", *map(str, arguments)])


def games(scores, game="go", **fields):
    """Recorded from new's side alone. It takes each seat in turn, and each opening twice."""
    return [
        {"game": game, "agent": "new", "opponent": "old", "match_id": n, "step_id": 0}
        | {"role": ["black", "white"][n % 2], "seed": n // 2, "outcome": OUTCOMES[score]}
        | fields
        for n, score in enumerate(scores)
    ]


@pytest.mark.slow
def test_real_games_have_the_llr_that_fastchess_gave():
    path = public_data("chess") / "nodes.pgn.gz"
    done = gate("nodes-1100", "nodes-1000", path, "--source", "pgn", "--format", "json")
    found = json.loads(done.stdout)
    assert found["llr"] == pytest.approx(1.83, abs=0.005)
    assert [found[key] for key in ("wins", "losses", "draws", "pairs")] == [202, 145, 53, 200]
    assert (done.exit_code, found["decision"]) == (3, "continue")


@pytest.mark.parametrize(
    ("names", "count", "status", "words"),
    [
        (("new", "old"), 50, 0, "promote new over old"),
        (("old", "new"), 50, 1, "reject old, and keep new"),
        (("new", "old"), 2, 3, "takes more games"),
    ],
)
def test_the_exit_status_is_the_decision(tmp_path, names, count, status, words):
    write_lines(tmp_path / "log.jsonl", games([1, 1, 1, 0] * count))
    done = gate(*names, tmp_path, "--elo1", 50)
    assert (done.exit_code, words in done.stdout) == (status, True)
    assert f"with {2 * count} pairs" in done.stdout


def test_one_seat_all_the_time_is_warned_of(tmp_path):
    write_lines(tmp_path / "a.jsonl", games([1, 0] * 20, role="black"))
    write_lines(tmp_path / "b.jsonl", games([1], role="white", match_id=99, seed=99))
    assert "new played black in 40 of their 41 matches" in gate("new", "old", tmp_path).stdout


def test_copies_of_a_game_are_no_evidence(tmp_path):
    steps = [
        {**game, "step_id": at, "action": at, "outcome": "win" if at == 5 else None}
        for game in games([1] * 200)
        for at in range(6)
    ]
    write_lines(tmp_path / "log.jsonl", steps)
    done = gate("new", "old", tmp_path, "--elo1", 50)
    assert (done.exit_code, "198 games repeat" in done.stdout) == (3, True)


def test_what_can_not_be_tested_is_an_error(tmp_path):
    third = games([1], agent="other", opponent="bot", match_id=9)
    write_lines(tmp_path / "log.jsonl", games([1, 0]) + games([1], game="shogi") + third)
    for arguments, words in [
        (["new", "old"], "choose one with --game"),
        (["new", "other"], "no result of 'new' against 'other'"),
        (["new", "old", "--elo0", 20], "elo0 must be below"),
    ]:
        done = gate(*arguments, tmp_path)
        assert (done.exit_code, words in done.stderr) == (2, True)
    assert gate("new", "old", tmp_path, "--game", "shogi").exit_code == 3


@pytest.mark.parametrize(("before", "status"), [([1, 0, 0, 0, 0.5], 3), ([1, 1, 1, 0, 0.5], 0)])
def test_a_pass_at_one_time_control_does_not_undo_a_failure_at_another(tmp_path, before, status):
    scores = before * 80 + [1, 1, 1, 1, 0.5] * 80
    rows = [
        row | {"timestamp": 1.7e9 + n, "labels": {"time_control": "60" if n < 400 else "10"}}
        for n, row in enumerate(games(scores))
    ]
    path = write_lines(tmp_path / "games.jsonl", rows)
    done = gate("new", "old", path, "--elo1", 30)
    assert (done.exit_code, "time_control went from 60 to 10" in done.output) == (status, True)
    assert gate("new", "old", path, "--elo1", 30, "--where", "time_control=10").exit_code == 0


def test_a_verdict_that_every_game_shares_is_that_of_the_total(tmp_path):
    rows = [row for name in ("go", "hex") for row in games([1, 1, 1, 0, 0.5] * 40, name)]
    path = write_lines(tmp_path / "games.jsonl", rows)
    done = CliRunner().invoke(main, ["compare", "new", "old", str(path)])
    assert "Across 2 games, new is ahead of old" in done.output
