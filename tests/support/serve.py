"""A running `gh-stream serve`, and a plain client for it or for a worker."""

import json
import os
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import msgspec
import pytest
import yaml

from gh_stream.config.loading import parse_config
from gh_stream.runtime.embedded import serving_in_background
from gh_stream.runtime.http import Endpoint
from scripts.kafka import free_port
from tests.support.services import GH_STREAM, eventually, running


class Reply(NamedTuple):
    status: int
    headers: object
    text: str

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)


class Evaluator:
    def __init__(self, url, process=None, log=None):
        self.url = url
        self.process = process
        self.log = log

    def request(self, path, body=None, headers=None):
        try:
            reply = urlopen(Request(self.url + path, body, headers or {}), timeout=60)
        except HTTPError as error:
            reply = error
        with reply:
            return Reply(reply.status, reply.headers, reply.read().decode())

    def get(self, path):
        return self.request(path).json()

    def post(self, records):
        return self.request("/v1/steps", json_lines(records)).json()

    def metrics(self):
        return self.request("/metrics").text

    def report(self, **counts):
        """The report, once its counts of input are these."""

        def with_counts():
            report = self.get("/v1/report")
            assert {name: report["input"][name] for name in counts} == counts
            return report

        return eventually(with_counts)

    def wait(self):
        """Return once all that was posted is in the rows and in the verdicts."""
        waited = self.get("/v1/wait")
        while mark := waited.get("mark"):
            waited = self.get(f"/v1/wait?{urlencode({'mark': mark})}")

    def resting_on(self, episodes, path):
        """A route's answer, once it rests on this many ended episodes."""

        def with_count():
            answer = self.get(path)
            assert answer["counted_episodes"] == episodes
            return answer

        return eventually(with_count)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@contextmanager
def serving(folder, *arguments, config=None, port=None, env=None, **settings):
    """Its store is `folder`/data, so a second call with the same folder is a restart."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    port = port or free_port()
    command = [*GH_STREAM, "serve", "--port", port, "--data-dir", folder / "data", *arguments]
    if config is not None:
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        command += ["--config", folder / "config.yaml"]
    log = folder / "serve.log"
    with running(command, log, env=os.environ | (env or {}), **settings) as process:
        evaluator = Evaluator(f"http://127.0.0.1:{port}", process, log)
        eventually(lambda: process.poll() is not None or evaluator.request("/readyz").status == 200)
        assert process.poll() is None, log.read_text()
        yield evaluator


@contextmanager
def serving_here(folder, config=None, endpoint=None, **settings):
    """The same in this process, which starts much sooner and can be patched."""
    arguments = parse_config(config or {}), Path(folder) / "data", endpoint or Endpoint(port=0)
    with serving_in_background(*arguments, **settings) as server:
        yield Evaluator(server.url)


def assert_same_rows(served, report):
    """Sums are added in another order, so their last digits may differ."""
    expected = json.loads(msgspec.json.encode(report.rows))
    assert len(served["rows"]) == len(expected) > 0
    for row, wanted in zip(served["rows"], expected, strict=True):
        assert row == wanted | {name: pytest.approx(wanted[name]) for name in ("mean", "ci")}


def games(agent, wins, first=0, steps=1, **fields):
    """One ended episode for each of `wins`."""
    return [
        {"match_id": f"{agent}-{number}", "agent": agent, "step_id": step, "reward": 1, **fields}
        | ({"terminated": True, "outcome": "win" if won else "loss"} if step == steps - 1 else {})
        for number, won in enumerate(wins, first)
        for step in range(steps)
    ]


def means(report, metric):
    return {row["agent"]: row["mean"] for row in report["rows"] if row["metric"] == metric}
