"""No container runs here: these run the files' commands, and check the files by the client."""

import json
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from gh_stream.cli import main
from gh_stream.cli.http_options import endpoint_of
from gh_stream.config.loading import parse_config
from scripts.kafka import Broker, free_port
from tests.support.fake_judge import FakeJudge, scored
from tests.support.kafka import start_brokers
from tests.support.serve import Evaluator
from tests.support.services import GH_STREAM, ROOT, eventually, require_program, running

FOLDER = ROOT / "deploy"


def options_of(arguments):
    """Raises unless `gh-stream` has this command and these flags."""
    return main.get_command(None, arguments[0]).make_context(arguments[0], arguments[1:]).params


def compose_services(variables=None):
    command = [require_program("docker-compose"), "-f", FOLDER / "compose.yaml", "config"]
    environment = os.environ | (variables or {})
    done = subprocess.run(
        [*command, "--format", "json"], capture_output=True, text=True, check=False, env=environment
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def image_variables():
    (line,) = re.findall(
        r"^ENV (.*)$", (FOLDER / "Dockerfile").read_text().replace("\\\n", ""), re.M
    )
    return dict(pair.split("=") for pair in line.split() if not pair.startswith("PATH="))


def broker_of(service, folder):
    """The image makes a setting of each KAFKA_ variable. Here every address is on loopback."""
    ports = {port: free_port() for port in ("19092", "9092", "9093")}
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): re.sub(
            r"[\w.]*:(19092|9092|9093)", lambda found: f"127.0.0.1:{ports[found[1]]}", value
        )
        for name, value in service["environment"].items()
        if name != "KAFKA_LOG_DIRS"
    }
    return Broker(folder, ports["19092"], settings=settings)


def test_the_stacks_own_commands_play_score_and_judge(tmp_path):
    with FakeJudge(lambda _: scored(70)) as llm, ExitStack() as stack:
        services = compose_services({"GH_STREAM_JUDGE_URL": llm.url, "GH_STREAM_JUDGE_MODEL": "m"})
        broker = broker_of(services["kafka"], tmp_path / "kafka")
        stack.callback(broker.kill)
        start_brokers([broker], broker.servers)
        processes, workers = {}, []

        def failed():
            return [log.read_text() for log, each in processes.items() if each.poll()]

        def are_ready():
            return all(worker.request("/readyz").status == 200 for worker in workers)

        for name, service in sorted(services.items(), key=lambda each: "ports" not in each[1]):
            if "build" not in service:
                continue
            (home := tmp_path / name).mkdir()
            here = {mount["target"]: mount["source"] for mount in service.get("volumes", ())}
            here["kafka:19092"] = broker.servers
            given = {key: value for key, value in service.get("environment", {}).items() if value}
            variables = {
                key: value.replace("/data", str(home))
                for key, value in (image_variables() | given).items()
            }
            if "ports" in service:
                options = options_of(service["command"])
                endpoint_of(variables["GH_STREAM_HOST"], 0, options["no_token"], ())  # it may raise
                variables |= {"GH_STREAM_HOST": "127.0.0.1", "GH_STREAM_PORT": str(free_port())}
                workers.append(Evaluator(f"http://127.0.0.1:{variables['GH_STREAM_PORT']}"))
            command = [*GH_STREAM, *(here.get(word, word) for word in service["command"])]
            if "ports" not in service:
                eventually(lambda: failed() or are_ready(), seconds=180)
                command += ["--seconds", 10]  # endless play could outrun workers on a busy machine
            environment = os.environ | variables | {"PYTHONPATH": str(ROOT)}
            log = home.with_suffix(".log")
            processes[log] = stack.enter_context(running(command, log, cwd=home, env=environment))

        def works(worker):
            report = worker.get("/v1/report")
            games = {row["game"] for row in report["rows"]}
            return len(games) == 2 and report["cascade"]["light"]

        eventually(lambda: failed() or all(map(works, workers)), seconds=180, every=0.5)
        assert not failed()
        assert [worker.request("/healthz").status for worker in workers] == [200, 200]


def test_compose_accepts_the_stack_and_its_parts_fit():
    services = compose_services()
    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    workers = []
    for name, service in services.items():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        for volume in service.get("volumes", ()):
            assert volume["type"] == "volume" or Path(volume["source"]).exists()
        if "build" in service:
            options = options_of(service["command"])
            assert f"://{options['kafka']}," in listeners
            if service["command"][0] == "worker":
                workers.append(f"{name}:{options['port']}")
    (job,) = yaml.safe_load((FOLDER / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": workers}]
    assert parse_config(yaml.safe_load((FOLDER / "gh-stream.yaml").read_text())).comparisons


@pytest.mark.parametrize("name", ["serve", "workers"])
def test_pods_run_our_commands_as_the_images_user_behind_probes(name):
    text = (FOLDER / "kubernetes" / f"{name}.yaml").read_text()
    kinds = {each["kind"]: each for each in yaml.safe_load_all(text)}
    template = (kinds.get("Deployment") or kinds["StatefulSet"])["spec"]["template"]
    (container,) = template["spec"]["containers"]
    assert kinds["Service"]["spec"]["selector"] == template["metadata"]["labels"]
    assert container["ports"][0]["containerPort"] == options_of(container["args"])["port"]
    assert container["livenessProbe"]["httpGet"]["path"] == "/healthz"
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"
    (user,) = re.findall(r"^USER (\d+)$", (FOLDER / "Dockerfile").read_text(), re.MULTILINE)
    assert template["spec"]["securityContext"]["runAsUser"] == int(user) != 0
    if "ConfigMap" in kinds:
        assert parse_config(yaml.safe_load(kinds["ConfigMap"]["data"]["config.yaml"])).comparisons
