import re

import pytest

from gh_stream import evaluate
from tests.support.play import episode
from tests.support.serve import json_lines, serving_here
from tests.support.services import eventually

OUTLIER = r"""Open <a href="([^"]+)">odd&lt;</a>"""


@pytest.mark.slow
def test_the_note_on_an_outlier_leads_to_it_live_and_in_a_report(tmp_path):
    steps = [
        step
        for number in range(100)
        for agent, mean in (("old", 10), ("new", 5))
        for step in episode(f"{agent}{number}", agent=agent, reward=[mean + number % 7 / 7])
    ] + episode("odd<", agent="new", reward=[2**31])
    with serving_here(tmp_path) as server:
        server.post(steps)
        found = eventually(lambda: re.search(OUTLIER, server.request("/").text))
        assert found[1] == "match?game=default&amp;run_id=&amp;match_id=odd%3C"
    (path := tmp_path / "a.jsonl").write_bytes(json_lines(steps))
    report = evaluate(path)
    html = report.format("html")
    assert f'id="{re.search(OUTLIER, html)[1][1:]}"' in html

    path.unlink()
    assert "The logs changed while this report was made" in report.format("html")
