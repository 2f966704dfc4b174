"""From a Kafka worker, through Prometheus and Alertmanager, to a webhook."""

import json
import random
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

import pytest
import yaml

from scripts.kafka import free_port
from tests.support.fleet import Fleet
from tests.support.logs import MONDAY, result
from tests.support.prometheus import samples, scraping
from tests.support.serve import Evaluator
from tests.support.services import ROOT, eventually, require_program, running

FOLDER = ROOT / "deploy" / "prometheus"
CANARY = 'v8 "new" & bold'  # a name that a query and a link must both quote


@contextmanager
def alertmanager(folder):
    """With the shipped routes. It gives its address, and the alerts that its webhook has had."""
    program, received = require_program("prometheus-alertmanager", "alertmanager"), []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.extend(alert | {"group": message["groupKey"]} for alert in message["alerts"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        config = yaml.safe_load((FOLDER / "alertmanager.yml").read_text())
        config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
        webhook = {"url": f"http://127.0.0.1:{hook.server_port}", "send_resolved": False}
        config["receivers"][0]["webhook_configs"] = [webhook]
        (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        command = [program, "--config.file=alertmanager.yml", "--storage.path=alertmanager"]
        command += [f"--web.listen-address={address}", "--cluster.listen-address="]
        with running(command, folder / "alertmanager.log", cwd=folder):
            eventually(lambda: Evaluator(f"http://{address}").request("/-/ready").status == 200)
            yield f"http://{address}", received
        hook.shutdown()


def play(game, chance, crashes=False):
    """A match a minute from Monday noon, a quarter of them the canary's, for 30 hours."""
    rng, rows = random.Random(game), []
    for match in range(1800):
        agent = CANARY if match % 4 == 3 else "v7"
        won = rng.random() < chance(agent, match)
        row = result(match, agent, won, game=game, timestamp=MONDAY + 43_200 + 60 * match)
        is_lost = crashes and agent == CANARY and not won and rng.random() < 0.5
        rows.append(row | {"outcome": None, "event_flag": "start"} if is_lost else row)
    return rows


@pytest.mark.slow
def test_only_a_broken_canary_and_a_crashing_one_page(tmp_path, kafka):
    games = {
        "night": play("night", lambda agent, n: 0.3 if n >= 600 else 0.6)[:1000],  # until 04:40
        "patch": play("patch", lambda agent, n: 0.6 if n < 1200 else 0.3),
        "broken": play("broken", lambda agent, n: 0.15 if agent == CANARY and n >= 1200 else 0.6),
        "crashing": play("crashing", lambda agent, n: 0.5, crashes=True),
    }
    rule = {"agent": CANARY, "baseline": "v7"}
    comparisons = [rule | {"game": name} for name in ("night", "patch", "broken")]
    comparisons[0]["expected_share"] = 0.5
    config = {"abandon_after_seconds": 1, "comparisons": comparisons}
    with Fleet(kafka, tmp_path, config) as fleet, alertmanager(tmp_path) as (address, received):
        worker = fleet.worker().ready()
        for rows in games.values():
            worker.post(rows)
        # Alertmanager sends an alert's first text only, so Prometheus starts on the final figures.
        eventually(
            lambda: samples(worker.metrics(), "gh_stream_verdict_steps") == [6400], seconds=180
        )
        eventually(
            lambda: samples(worker.metrics(), "gh_stream_crashing_matches") > [440], seconds=180
        )
        settings = {"rule_files": [FOLDER / "alerts.yml"], "alertmanager": address}

        def texts(name, game):
            wanted = {"alertname": name, "game": game}.items()
            return [each["annotations"] for each in received if wanted <= each["labels"].items()]

        with scraping(tmp_path, worker.url, live_page=worker.url, **settings) as prometheus:
            eventually(lambda: prometheus.get("alertmanagers")["activeAlertmanagers"])
            expected = [("AgentDropped", "broken"), ("AgentCrashing", "crashing")]
            expected += [("GameShifted", "patch"), ("CanaryShareOff", "night")]
            eventually(lambda: all(texts(*each) for each in expected), seconds=180)
            regressed = 'ALERTS{alertname="AgentRegressed", game="broken"}'
            eventually(lambda: prometheus.query(regressed))
            rules = prometheus.get("alerts")["alerts"]
            counted = 'sum(gh_stream_matches_total{game="night", agent="v7"})'
            eventually(lambda: prometheus.values(counted) == [750])

        dropped, crashing, shifted, share = (texts(*each)[-1] for each in expected)
        with urlopen(dropped["live_page"]) as page:
            assert "match_score went from" in page.read().decode()
        with urlopen(dropped["runbook"]) as page:
            assert f'id="{dropped["runbook"].partition("#")[2]}"' in page.read().decode()

    pages = [each for each in received if each["labels"]["severity"] == "critical"]
    for alerts in (pages, [each for each in rules if each["labels"]["severity"] == "critical"]):
        paged = {(each["labels"].get("game"), each["labels"].get("agent")) for each in alerts}
        assert paged == {("broken", CANARY), ("crashing", CANARY)}
    assert len({each["group"] for each in pages}) == 2

    def figures(pattern, annotations):
        found = re.search(pattern, annotations["summary"])
        assert found, annotations["summary"]
        return list(map(float, found.groups()))

    fall = (
        r"match_score went from (\S+) to (\S+), over (\d+) matches, since 2026-03-03 0\d:\d\d UTC"
    )
    assert figures(fall, dropped) == pytest.approx([0.6, 0.15, 150], abs=0.07, rel=0.15)
    assert figures(fall, shifted) == pytest.approx([0.6, 0.3, 600], abs=0.07, rel=0.15)
    lost = r"unfinished_rate is (\S+) against v7's (\S+), over (\d+) matches, since 2026-03-0"
    assert figures(lost, crashing) == pytest.approx([0.25, 0, 450], abs=0.07, rel=0.15)
    assert figures(r"has (\d+)% of .* where (\d+)% is expected", share) == [25, 50]
    (verdict,) = (each for each in rules if each["labels"]["alertname"] == "AgentRegressed")
    worse = r"match_score is (\S+) against (\S+), over \d+ matches, since 2026"
    assert figures(worse, verdict["annotations"])[0] < 0.5
