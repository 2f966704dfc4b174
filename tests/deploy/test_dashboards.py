import json
import math
import random
import re
import subprocess
import sys
import time
from string import Template

from gh_stream.records.envelope import ENVELOPE, Envelope
from tests.support.fake_judge import FakeJudge
from tests.support.fleet import Fleet
from tests.support.prometheus import promtool, scraping
from tests.support.serve import games
from tests.support.services import ROOT, eventually
from tests.support.werewolf import POSSESSED, SEER, VILLAGER, WOLF, Game

FOLDER = ROOT / "deploy" / "grafana"
DASHBOARDS = {p.name: json.loads(p.read_text()) for p in (FOLDER / "dashboards").glob("*.json")}
ON_SELF_PLAY = ("gh-stream-agents", "gh-stream-self-play")
CHOSEN = {"horizon": "long", "metric": "win_rate", "__range": "5m", "__rate_interval": "5m"}


def test_the_json_is_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, "-B", FOLDER / "generate.py", tmp_path], check=True)
    written = {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()}
    assert written == DASHBOARDS, "run: python deploy/grafana/generate.py"


def checkpoints_that_meet(rng):
    """v2 starts well and then falls apart, so that there is a verdict and a drop to show."""
    steps = []
    for match in range(300):
        newer_wins = rng.random() < (0.9 if match < 200 else 0.1)
        for agent, opponent, won in (("v1", "v2", not newer_wins), ("v2", "v1", newer_wins)):
            for step in games(agent, [won], steps=4, game="arena", opponent=opponent):
                played = {"action": rng.randrange(2), "action_prob": [rng.random(), 1]}
                played["timestamp"] = 1.7e9 + 10 * match + step["step_id"]  # partitions lose order
                steps.append(step | played | {"match_id": match, "state": [rng.randrange(2)]})
    return steps


def canary_and_patch(rng):
    """The bard is weak, the canary v9 falls, and later a patch hits both."""
    steps = []
    for match in range(900):
        agent, hero = rng.choice(["v9", "prod"]), rng.choice(["archer", "bard"])
        chance = (
            0.3
            + 0.3 * (hero == "archer")
            + 0.4 * (match < 600)
            - 0.3 * (agent == "v9" and match > 300)
        )
        own = {"game": "a-shooter", "labels": {"hero": hero}, "timestamp": 1.7e9 + 10 * match}
        steps += games(agent, [rng.random() < chance], first=match, **own)
    return steps


def werewolf(match):
    """With a leak, and a close vote that the rules are unsure of."""
    game = Game(match).say(WOLF, "I am a werewolf.")
    game.vote(VILLAGER, POSSESSED).vote(SEER, WOLF).die(POSSESSED)
    return ENVELOPE.encode(Envelope(match_records=game.records))


def test_every_query_returns_data_from_a_prometheus_that_scrapes_a_worker(tmp_path, kafka):
    with FakeJudge() as judge:
        config = {"judge": {"url": judge.url, "model": "m", "budget": 1, "panel_budget": 1}}
        config |= {"slices": ["hero"], "watch": {"balance": ["hero"]}}
        config["comparisons"] = [
            {"game": "a-shooter", "agent": "v9", "baseline": "prod", "expected_share": 0.5},
            {"game": "not yet played"},
        ]
        with Fleet(kafka, tmp_path, config) as fleet:
            worker = fleet.worker().ready()
            with scraping(tmp_path, worker.url) as prometheus:
                eventually(lambda: prometheus.query("gh_stream_steps_total"))
                worker.post(checkpoints_that_meet(random.Random(5)))
                worker.post(canary_and_patch(random.Random(5)))
                for match in range(40):
                    worker.request("/v1/steps", werewolf(str(match))).json()

                def all_have_data():
                    assert not [
                        (name, query)
                        for name, dashboard in DASHBOARDS.items()
                        for query in without_data(prometheus, dashboard)
                    ]
                    return True

                eventually(all_have_data, seconds=90, every=1)
                stored = set(prometheus.get("label/__name__/values"))
                declared = set(re.findall(r"^# TYPE (\w+)", worker.metrics(), re.M))
            promtool("check", "metrics", text=worker.metrics())

    alerts = (ROOT / "deploy" / "prometheus" / "alerts.yml").read_text()
    assert set(re.findall(r"gh_stream_\w+", alerts)) <= stored | declared
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    families = {re.sub("_(lower|upper|bucket|count|sum|created)$", "", name) for name in stored}
    assert not {name for name in families if name.startswith("gh_stream") and name not in manual}


def without_data(prometheus, dashboard):
    """Each variable takes its first value, or all of them, as in a dashboard just opened."""
    values = CHOSEN | ({"game": "arena"} if dashboard["uid"] in ON_SELF_PLAY else {})
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            query = Template(variable["query"]).substitute(values)
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
            options = prometheus.get(f"label/{label}/values", **{"match[]": selector})
            if not options:
                yield query
                return
            values.setdefault(label, f"({'|'.join(options)})" if variable["multi"] else options[0])

    now = time.time()
    for panel in dashboard["panels"]:
        for target in panel.get("targets", ()):
            query = Template(target["expr"]).substitute(values)
            if target["instant"]:
                found = prometheus.values(query)
            else:
                result = prometheus.get("query_range", query=query, start=now - 60, end=now, step=1)
                found = [float(value) for each in result["result"] for _, value in each["values"]]
            if not any(map(math.isfinite, found)):
                yield query
