import pytest

from tests.support.prometheus import samples
from tests.support.serve import games, serving_here
from tests.support.services import eventually


@pytest.mark.slow
def test_a_drop_alerts_after_its_start_has_left_the_table_until_its_agent_goes_quiet(tmp_path):
    config = {"rolling_matches": 50, "limits": {"kept_matches": 200}}

    def alerting(server):
        return samples(server.metrics(), "gh_stream_drop", first="true")

    with serving_here(tmp_path, config) as server:
        server.post(games("a", [1] * 100 + [0] * 50))
        eventually(lambda: alerting(server) == [1])
        server.post(games("a", [0] * 600, first=150) + games("b", [0]))
        eventually(lambda: server.get("/v1/comparisons")["comparisons"])
        eventually(lambda: samples(server.metrics(), "gh_stream_comparison_units"))
        assert alerting(server) == [1]
    with serving_here(tmp_path, config | {"watch": {"drop_quiet_seconds": 1}}) as server:
        eventually(lambda: server.get("/v1/comparisons")["drops"] == [])
