import pytest

from tests.support.prometheus import samples
from tests.support.serve import games, serving_here
from tests.support.services import eventually


@pytest.mark.slow
def test_a_scrape_past_the_limit_keeps_watched_and_new_agents_and_every_verdict(tmp_path):
    config = {"limits": {"series": 300}, "comparisons": [{"agent": "v1", "baseline": "v0"}]}
    with serving_here(tmp_path, config) as server:
        server.post([step for number in range(40) for step in games(f"v{number}", [1, 0])])
        assert len({row["agent"] for row in server.report(steps=80)["rows"]}) == 40
        text = eventually(lambda: "_verdict{" in (text := server.metrics()) and text)
    shown = [n for n in range(40) if samples(text, "gh_stream_score", agent=f"v{n}")]
    assert shown == [0, 1, *range(42 - len(shown), 40)]
    assert 5 <= len(shown) <= 15
    assert samples(text, "gh_stream_agents_left_out") == [40 - len(shown)]
    assert len(samples(text, "gh_stream_comparison_verdict")) == 1
