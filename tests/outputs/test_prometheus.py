import pytest

from gh_stream.analysis import Summary
from gh_stream.outputs.prometheus import render_figures
from tests.support.matches import meeting, summary_after
from tests.support.play import report_of, row_of
from tests.support.prometheus import promtool, samples
from tests.support.serve import games, serving_here
from tests.support.services import eventually

ODD = 'a"} 1\n\\ <script>狼'


def test_scores_are_the_overall_rows_with_bounds_only_where_there_is_an_interval():
    steps = games(ODD, [1, 1, 1, 0] * 10, role="seer") + games("new", [1, 0])
    report = report_of(steps)
    text = render_figures(report, Summary(), 1234.5).decode()
    promtool("check", "metrics", text=text)

    def series(agent, metric="win_rate"):
        ends = ("", "_lower", "_upper", "_windows", "_matches")
        return [samples(text, f"gh_stream_score{e}", agent=agent, metric=metric) for e in ends]

    low, high = row_of(report, "win_rate", ODD).ci
    assert series(ODD) == [[0.75], [low], [high], [40], [40]]
    assert series("new", "episode_return") == [[1], [], [], [2], [2]]
    assert samples(text, "gh_stream_steps_total") == [42]
    assert samples(text, "gh_stream_last_data_timestamp_seconds") == [1234.5]
    assert not samples(text, "gh_stream_panel_agreement")  # unknown is not 0
    assert "new-0" not in text


def test_a_ring_of_agents_shows_as_a_cycle_of_level_ratings():
    ring = [("rock", "scissors"), ("scissors", "paper"), ("paper", "rock")]
    summary = summary_after(meeting(a, b, True) for _ in range(60) for a, b in ring)
    text = render_figures(report_of([]), summary, None).decode()
    promtool("check", "metrics", text=text)
    assert samples(text, "gh_stream_cycles") == [1]
    assert samples(text, "gh_stream_rating") == pytest.approx([1500] * 3)
    assert samples(text, "gh_stream_matchup", agent="rock", opponent="paper") == [0]
    assert not samples(text, "gh_stream_last_data_timestamp_seconds")


@pytest.mark.slow
def test_a_retired_agent_leaves_the_scrape(tmp_path):
    with serving_here(tmp_path, {"limits": {"agents": 1}}) as server:
        for agent in ("old", "new"):
            server.post(games(agent, [1]))
            eventually(
                lambda agent=agent: samples(server.metrics(), "gh_stream_score", agent=agent)
            )
        text = server.metrics()
    assert not samples(text, "gh_stream_score", agent="old")
    promtool("check", "metrics", text=text)
