"""Workers and taps on a real broker, with timeouts short enough for tests."""

import itertools
import os
import signal
import subprocess

import yaml
from aiokafka import TopicPartition

from scripts.kafka import free_port
from tests.support.serve import Evaluator
from tests.support.services import GH_STREAM, ROOT, eventually


class Member(Evaluator):
    """A running worker or tap. `folder` is its working folder, and is new."""

    def __init__(self, url, process, log, folder):
        super().__init__(url, process, log)
        self.folder = folder
        self.is_paused = False

    @property
    def output(self):
        return self.log.read_text()

    def ready(self):
        def is_ready():
            return self.request("/readyz").status == 200 if self.url else "Tapping" in self.output

        eventually(lambda: self.process.poll() is not None or is_ready(), seconds=180)
        assert self.process.poll() is None, self.output
        return self

    def exit_code(self):
        return self.process.wait(timeout=90)

    def pause(self, is_paused=True):
        self.is_paused = is_paused
        self.process.send_signal(signal.SIGSTOP if is_paused else signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.exit_code() == 0, self.output


class Fleet:
    """A context manager. `fleet.worker().ready()` starts a worker and waits for its partitions."""

    def __init__(self, kafka, folder, config=None, env=None, session_seconds=3):
        self.session_seconds = session_seconds
        self.kafka = kafka
        self.folder = folder
        self.config = folder / "fleet.yaml"
        self.env = env or {}
        self.members = []
        self._numbers = itertools.count()
        self.configure(config or {})

    def __enter__(self):
        return self

    def __exit__(self, error_type, *_):
        for member in self.members:
            member.kill()
        if error_type:
            for member in self.members[-8:]:
                print(f"--- {member.log}\n{member.output[-3000:]}")

    def configure(self, config):
        self.config.write_text(yaml.safe_dump(config))

    def worker(self, *arguments):
        port = free_port()
        own = ["--port", port, "--checkpoint-seconds", 0.5, *arguments]
        return self._start("worker", own, f"http://127.0.0.1:{port}")

    def tap(self, *arguments, topic="telemetry"):
        return self._start("tap", ["--topic", self.kafka.topic(topic), *arguments], None)

    def members_of(self, role):
        """How many a role's consumer group has."""
        group = self.kafka.topic(role)
        (response,) = self.kafka.admin(lambda admin: admin.describe_consumer_groups([group]))
        return len(response.to_object()["groups"][0]["members"])

    def committed(self, role, topic, partition=0):
        group, source = self.kafka.topic(role), TopicPartition(self.kafka.topic(topic), partition)
        offsets = self.kafka.admin(lambda admin: admin.list_consumer_group_offsets(group))
        return offsets[source].offset if source in offsets else 0

    def _start(self, command, arguments, url):
        folder = self.folder / f"{command}-{next(self._numbers)}"
        folder.mkdir()
        log = folder.with_suffix(".log")
        shared = ["--kafka", self.kafka.servers, "--topic-prefix", self.kafka.prefix]
        shared += ["--config", self.config, "--session-seconds", self.session_seconds]
        env = {"XDG_CACHE_HOME": f"{folder}-cache", "OPENBLAS_NUM_THREADS": "1"}
        env |= {"PYTHONPATH": str(ROOT), **self.env}  # for plug-ins among the tests
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*GH_STREAM, command, *map(str, [*shared, *arguments])],
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env=os.environ | env,
            )
        self.members.append(Member(url, process, log, folder))
        return self.members[-1]
