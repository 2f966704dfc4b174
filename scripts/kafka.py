"""Fetch Apache Kafka with Maven, and run one KRaft node on loopback. Needs Java 17 or later.

Example:
  python scripts/kafka.py --port 9092
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

VERSION = "4.3.1"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gh-stream"
CLUSTER_ID = "Z2gtc3RyZWFtLWxvY2FsIQ"
START_SECONDS = 180

POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>kafka</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


class BrokerError(Exception):
    """The broker could not be fetched or started."""


def fetch() -> Path:
    """The folder of Kafka's jars, which is filled on first use."""
    jars = CACHE / f"kafka-{VERSION}"
    if jars.exists():
        return jars
    if not shutil.which("mvn"):
        raise BrokerError("Maven (mvn) is not installed, and it is needed to fetch Kafka")
    print(f"Fetching Kafka {VERSION} into {jars}", file=sys.stderr)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        (Path(scratch) / "pom.xml").write_text(POM)
        command = ["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            raise BrokerError(f"Maven could not fetch Kafka:\n{done.stdout}{done.stderr}")
        if not jars.exists():
            (Path(scratch) / "jars").rename(jars)
    return jars


def free_port() -> int:
    """A port for a server that will start soon.

    A connection that was just closed keeps the system from giving the port to anyone else.
    """
    with (
        socket.create_server(("127.0.0.1", 0)) as probe,
        socket.create_connection(probe.getsockname()),
    ):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


class Broker:
    """A broker whose data is in `folder`. It can be killed, and started again on that data.

    `listeners` adds ports beside the plain one, by security protocol: `{"SASL_SSL": 9093}`.
    `logins` are SCRAM credentials as `kafka-storage` takes them. Plug-ins' classes go in `folder`.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        listeners: Mapping[str, int] | None = None,
        settings: Mapping[str, object] | None = None,
        logins: Sequence[str] = (),
    ) -> None:
        self._logins = logins
        self.folder = folder
        self.port = port or free_port()
        self.servers = f"127.0.0.1:{self.port}"
        self.log = folder / "broker.log"
        self.process: subprocess.Popen[bytes] | None = None
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        addresses = ",".join(f"{name}://127.0.0.1:{number}" for name, number in ports.items())
        controller = f"127.0.0.1:{free_port()}"
        self._settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{addresses},CONTROLLER://{controller}",
            "advertised.listeners": addresses,
            "listener.security.protocol.map": ",".join(
                ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in ports)]
            ),
            "log.dirs": (folder / "data").resolve().as_posix(),
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            # After a kill, the controller refuses the node until its old session has run out.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 16 * 2**20,
            "log.index.size.max.bytes": 2**20,
            **(settings or {}),
        }

    def start(self) -> None:
        """Returns once the broker takes requests."""
        if not shutil.which("java"):
            raise BrokerError("Java is not installed, and Kafka needs version 17 or later")
        java = ["java", "-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-cp", os.pathsep.join([str(fetch() / "*"), str(self.folder)])]
        self.folder.mkdir(parents=True, exist_ok=True)
        properties = self.folder / "server.properties"
        properties.write_text("".join(f"{key}={value}\n" for key, value in self._settings.items()))
        with self.log.open("wb") as log:
            if not (self.folder / "data" / "meta.properties").exists():
                tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID]
                tool += [f"--add-scram={login}" for login in self._logins]
                subprocess.run(
                    [*java, *tool, "-c", properties], stdout=log, stderr=log, check=False
                )
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", properties], stdout=log, stderr=log
            )
        deadline = time.monotonic() + START_SECONDS
        while b"Kafka Server started" not in self.log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                ending = "\n".join(self.log.read_text(errors="replace").splitlines()[-30:])
                raise BrokerError(f"Kafka did not start on {self.servers}. Its log ends:\n{ending}")
            time.sleep(0.1)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data-dir", type=Path, help="keep topics here; by default they go")
    parser.add_argument("--fetch-only", action="store_true", help="start nothing")
    arguments = parser.parse_args()
    if arguments.fetch_only:
        fetch()
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="gh-stream-kafka-") as scratch:
        broker = Broker(arguments.data_dir or Path(scratch), arguments.port)
        try:
            broker.start()
            assert broker.process
            print(f"Kafka {VERSION} is on {broker.servers}. Ctrl-C stops it.", file=sys.stderr)
            sys.exit(broker.process.wait())
        except KeyboardInterrupt:
            if broker.process:
                broker.process.terminate()
                broker.process.wait()


if __name__ == "__main__":
    try:
        main()
    except BrokerError as error:
        sys.exit(str(error))
