"""A real Prometheus that scrapes the product, and promtool."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import yaml
from prometheus_client.parser import text_string_to_metric_families

from scripts.kafka import free_port
from tests.support.services import eventually, require_program, running


class Prometheus:
    def __init__(self, url):
        self.url = url

    def get(self, route, **parameters):
        with urlopen(f"{self.url}/api/v1/{route}?{urlencode(parameters)}", timeout=30) as reply:
            return json.load(reply)["data"]

    def query(self, expression):
        """Each series as its labels and its value."""
        series = self.get("query", query=expression)["result"]
        return [(each["metric"], float(each["value"][1])) for each in series]

    def values(self, expression):
        return [value for _, value in self.query(expression)]


@contextmanager
def scraping(folder, *urls, rule_files=(), alertmanager=None, live_page=None):
    """Prometheus, once it has scraped each of the URLs as the job `gh-stream`."""
    program = require_program("prometheus")
    folder = Path(folder) / "prometheus"
    folder.mkdir(parents=True, exist_ok=True)
    targets = [{"targets": [urlsplit(url).netloc for url in urls]}]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [{"job_name": "gh-stream", "static_configs": targets}],
        "rule_files": [str(path) for path in rule_files],
    }
    if live_page:
        config["global"]["external_labels"] = {"live_page": live_page}
    if alertmanager:
        receivers = [{"targets": [urlsplit(alertmanager).netloc]}]
        config["alerting"] = {"alertmanagers": [{"static_configs": receivers}]}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        program,
        f"--config.file={folder / 'config.yaml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address={address}",
    ]
    with running(command, folder / "log"):
        prometheus = Prometheus(f"http://{address}")
        eventually(lambda: prometheus.values("up") == [1] * len(urls))
        yield prometheus


def promtool(*arguments, text=None):
    """Fails with what promtool says, unless that is all well."""
    command = [require_program("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def samples(text, name, **labels):
    """The values in a /metrics text of the series with this name and these labels."""
    return [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
