import numpy as np
import pytest

from gh_stream.config import Config
from gh_stream.demo.connect_four import forced_move, play_matches, play_strong
from gh_stream.recording import Recorder
from gh_stream.runtime.offline import run_stages
from tests.support.recording import episodes_of, read_recording


def board(*bottom_rows):
    cells = "".join(bottom_rows).rjust(42, ".")
    return np.array([{"x": 1, "o": -1, ".": 0}[cell] for cell in cells])


@pytest.mark.parametrize(
    ("rows", "column"),
    [
        (["ooo.xx."], 3),
        (["......x", "......x", "ooo...x"], 6),  # winning beats blocking
        (["..o....", ".ox....", "oxxo..x"], None),  # the diagonal's last cell is out of reach
        (["..oo...", ".oxx...", "oxxo..x"], 3),
    ],
)
def test_forced_moves(rows, column):
    assert forced_move(board(*rows)) == column
    assert column in (None, play_strong(board(*rows)).argmax())


def test_six_seconds_of_games_tell_the_policies_apart_on_every_horizon(tmp_path):
    with Recorder(tmp_path / "games.jsonl") as recorder:
        matches = play_matches(recorder, np.random.default_rng(0))
        for _ in range(60):
            next(matches)
    envelope = read_recording(tmp_path / "games.jsonl")
    rows = run_stages([envelope], Config()).report.rows
    ci = {(row.agent, row.metric): row.ci for row in rows if not row.role}
    assert ci["strong", "win_rate"][0] > ci["greedy", "win_rate"][1]
    assert ci["greedy", "win_rate"][0] > ci["random", "win_rate"][1]
    assert ci["strong", "decision_entropy"][1] < ci["random", "decision_entropy"][0]
    assert ci["strong", "goal_rate"][0] > ci["greedy", "goal_rate"][0]
    for episode in episodes_of([envelope]):
        assert ("goal_reached" in episode["flags"][-1]) == (episode.outcome == "win")
