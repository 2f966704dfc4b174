import re

import pytest

from gh_stream import evaluate
from gh_stream.config import Config
from gh_stream.outputs.match.mentions import linking_mentions, with_mentions_linked
from gh_stream.outputs.match_links import MatchLink
from gh_stream.runtime.offline import run_stages
from tests.support.play import envelope, episode
from tests.support.serve import json_lines, serving_here
from tests.support.services import eventually

OUTLIER = r"""new&#39;s match <a href="([^"]+)">odd&lt;</a> \("""


@pytest.mark.parametrize(
    ("text", "linked"),
    [
        ("a's match 1 of run r (7)", [("r", "1")]),
        ("a's match 1 (7)", []),  # two runs have it
        ('"hi" (match 2, rules 0.5); "ho" (match gone, rules 0.1)', [("r", "2")]),
        ("a's match 2 (-1), b's match 3.5 (9). More.", [("r", "2"), ("s", "3.5")]),
        ("It fell from match 2 on", []),
    ],
)
def test_only_an_id_that_names_one_match_is_linked(text, linked):
    names = [("r", "1"), ("s", "1"), ("r", "2"), ("s", "3.5")]
    steps = [episode(match, reward=[1])[0] | {"run_id": run} for run, match in names]
    with linking_mentions(run_stages([envelope(steps)], Config()).results):
        pieces = list(with_mentions_linked(text))
    assert "".join(pieces) == text
    assert [each.place[1:3] for each in pieces if isinstance(each, MatchLink)] == linked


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
