"""Apicurio Registry, which serves Confluent's routes, and Confluent's own serializers."""

import json
import subprocess
import tarfile
import tempfile
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.message_factory import GetMessageClass

from gh_stream.sources.registry.client import SchemaText
from gh_stream.sources.registry.proto_files import load_file
from scripts.kafka import CACHE, free_port
from tests.support.services import eventually, require_program, running, unavailable

VERSION = "2.3.1.Final"  # Maven Central has no later one that runs by itself


def fetch():
    """The registry's jar, which is fetched on first use."""
    folder = CACHE / f"apicurio-{VERSION}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
            maven = [require_program("mvn"), "-B", "-q", "dependency:copy", artifact]
            done = subprocess.run([*maven, "-DoutputDirectory=."], cwd=scratch, capture_output=True)
            if done.returncode:
                unavailable(f"Maven could not fetch Apicurio Registry: {done.stdout.decode()}")
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(Path(scratch) / "app")
            if not folder.exists():
                (Path(scratch) / "app").rename(folder)
    return next(folder.glob("*-runner.jar"))


@contextmanager
def running_registry(folder):
    """Gives its URL. It keeps its schemas in memory."""
    port = free_port()
    java = [require_program("java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx300m"]
    listen = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    with running([*java, *listen, "-jar", fetch()], folder / "registry.log", cwd=folder):
        eventually(lambda: urlopen(f"{url}/subjects", timeout=30).read(), seconds=180)
        yield url


class Gateway:
    """What stands before a registry: it asks for a login, and answers `status` in an outage."""

    def __init__(self, registry_url, login):
        self.url = None
        self.status = None
        self.refused = 0
        self.aliases = {}  # paths that stand for others
        self._registry_url = registry_url
        self._authorization = f"Basic {b64encode(login.encode()).decode()}"

    def answer(self, path, authorization):
        if status := self.status or (401 if authorization != self._authorization else None):
            self.refused += 1
            return status, json.dumps({"error_code": status, "message": authorization}).encode()
        try:
            reply = urlopen(self._registry_url + self.aliases.get(path.split("?")[0], path))
        except HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read()


@contextmanager
def behind_gateway(registry_url, login):
    gateway = Gateway(registry_url, login)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = gateway.answer(self.path, self.headers["Authorization"])
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        gateway.url = f"http://127.0.0.1:{server.server_port}"
        yield gateway
        server.shutdown()


class Serializers:
    """Each method registers a schema, and gives a function from a record to its bytes."""

    def __init__(self, url, topic):
        self.client = SchemaRegistryClient({"url": url})
        self._topic = topic

    def avro(self, schema, references=()):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        return self._bound(AvroSerializer(self.client, schema), "avro")

    def json(self, schema):
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", **schema}
        return self._bound(JSONSerializer(json.dumps(schema), self.client), "json")

    def protobuf(self, message_type):
        write = self._bound(ProtobufSerializer(message_type, self.client), "protobuf")
        return lambda record: write(message_type(**record))

    def _bound(self, serializer, kind):
        context = SerializationContext(f"{self._topic}-{kind}", MessageField.VALUE)
        return lambda record: serializer(record, context)


def message_type(name, text, imports=None):
    """The class that protoc would generate for a message of this .proto file."""
    file = load_file(SchemaText("PROTOBUF", text, imports or {}))
    return GetMessageClass(file.pool.FindMessageTypeByName(name))


def record_schema(name, **fields):
    """An Avro record. A field whose union begins with null may be left out."""
    return {
        "type": "record",
        "name": name,
        "fields": [
            {"name": field, "type": kind} | ({"default": None} if is_optional else {})
            for field, kind in fields.items()
            for is_optional in [isinstance(kind, list) and kind[0] == "null"]
        ],
    }
