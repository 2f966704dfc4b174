"""TLS, SASL, a managed cluster's policy and outages, on a broker that these tests may kill."""

import asyncio
import json
import ssl
import subprocess

import pytest

from gh_stream import Recorder
from gh_stream.errors import GhStreamError
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.runtime.kafka.cluster import connect, partition_counts
from gh_stream.runtime.kafka.topics import Names, create_topics
from scripts.kafka import fetch, free_port
from tests.support.fleet import Fleet
from tests.support.kafka import Kafka, start_broker
from tests.support.play import episode
from tests.support.serve import json_lines
from tests.support.services import ROOT, eventually, require_program
from tests.support.token_server import issuing_tokens, token

PASSWORD = "only-for-this-test"
SCRAM = ["SCRAM-SHA-256", "SCRAM-SHA-512"]


def certificate(folder, name, *options, subject=None):
    """A certificate for 127.0.0.1, and a file with its key in front of it."""
    public, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = [require_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", f"/CN={subject or name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    command += [*options, "-out", public, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    key.write_text(key.read_text() + public.read_text())
    return str(public), str(key)


def compile_policy(folder):
    compiler = [require_program("java"), "-m", "jdk.compiler/com.sun.tools.javac.Main"]
    jars = ":".join(map(str, fetch().glob("kafka-clients-*.jar")))
    source = ROOT / "tests/support/ManagedPolicy.java"
    subprocess.run([*compiler, "-cp", jars, "-d", folder, source], check=True)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    compile_policy(folder)
    authority = certificate(folder, "authority", "-addext", "keyUsage=critical,keyCertSign,cRLSign")
    plain_authority, _ = certificate(folder, "plain", "-key", authority[1], subject="authority")
    signed = ["-CA", authority[0], "-CAkey", authority[1], "-addext", "basicConstraints=CA:FALSE"]
    server = certificate(folder, "server", *signed)
    client, stranger = (certificate(folder, name) for name in ("client", "stranger"))
    listeners = {"SSL": free_port(), "SASL_SSL": free_port()}
    modules = {
        "PLAIN": f'plain.PlainLoginModule required user_u="{PASSWORD}"',
        **dict.fromkeys(SCRAM, "scram.ScramLoginModule required"),
        "OAUTHBEARER": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka"',
    }
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": server[1],
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": client[0],
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(modules),
        "create.topic.policy.class.name": "ManagedPolicy",
    }
    for name, module in modules.items():
        key = f"listener.name.sasl_ssl.{name.lower()}.sasl.jaas.config"
        settings[key] = f"org.apache.kafka.common.security.{module};"
    logins = [f"{name}=[name=u,password={PASSWORD}]" for name in SCRAM]
    broker = start_broker(folder, listeners, settings, logins)
    broker.ports, broker.stranger, broker.plain_authority = listeners, stranger[0], plain_authority
    user = {"CA_FILE": authority[0], "USERNAME": "u", "PASSWORD": PASSWORD}
    (folder / "token").write_text(token("kafka") + "\n")
    with issuing_tokens("u", PASSWORD) as url:
        broker.logins = {
            "SSL": {"CA_FILE": authority[0], "CERT_FILE": client[0], "KEY_FILE": client[1]},
            **{name: user | {"SASL_MECHANISM": name} for name in ["PLAIN", *SCRAM]},
            "OAUTHBEARER": user
            | {"OAUTH_TOKEN_URL": url, "OAUTH_SCOPE": "kafka", "OAUTH_EXTENSIONS": "pool=p-1"},
            "token file": {"CA_FILE": authority[0], "OAUTH_TOKEN_FILE": str(folder / "token")},
        }
        yield broker
    broker.kill()


def log_in(broker, login, monkeypatch, **changes):
    for name, value in (broker.logins[login] | changes).items():
        monkeypatch.setenv(f"GH_STREAM_KAFKA_{name}", value)
    return Kafka(f"127.0.0.1:{broker.ports['SSL' if login == 'SSL' else 'SASL_SSL']}", login)


def as_admin(kafka, action=partition_counts):
    async def run():
        async with connect(KafkaAddress((kafka.servers,))) as admin:
            return await action(admin)

    return asyncio.run(run())


@pytest.mark.parametrize("login", ["SSL", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_recorder_tap_and_worker_log_in(broker, login, tmp_path, monkeypatch):
    plain = Kafka(broker.servers, login)
    plain.create("telemetry")
    plain.produce("telemetry", [json.dumps(s).encode() for s in episode("m", reward=[1, 1])])
    secure = log_in(broker, login, monkeypatch)
    with Fleet(secure, tmp_path) as fleet:
        tap, worker = fleet.tap(), fleet.worker().ready()
        with Recorder(secure.url) as recorder, recorder.episode() as recorded:
            recorded.step(reward=1)
            recorded.end(outcome="win")
        worker.report(steps=3, episodes=2)
        assert PASSWORD not in tap.output + worker.output + worker.metrics()


@pytest.mark.parametrize("login", ["PLAIN", "SCRAM-SHA-256", "token file"])
def test_the_other_logins(broker, login, monkeypatch):
    assert "__consumer_offsets" in as_admin(log_in(broker, login, monkeypatch))


@pytest.mark.parametrize(
    ("login", "wrong", "cause"),
    [
        ("PLAIN", {"PASSWORD": "not-the-one"}, "Invalid username or password"),
        ("SCRAM-SHA-512", {"PASSWORD": "not-the-one"}, "invalid credentials"),
        ("OAUTHBEARER", {"PASSWORD": "not-the-one"}, "gave no token: HTTP Error 401"),
        ("OAUTHBEARER", {"OAUTH_SCOPE": "other"}, "the broker refused the OAuth token"),
    ],
)
def test_a_wrong_login_is_named(broker, login, wrong, cause, monkeypatch):
    with pytest.raises(GhStreamError, match=cause) as refusal:
        as_admin(log_in(broker, login, monkeypatch, **wrong))
    assert "not-the-one" not in str(refusal.value)


def test_an_authority_that_is_not_trusted_or_that_python_3_13_refuses_is_named(broker, monkeypatch):
    usual = ssl.create_default_context

    def as_from_3_13(**settings):
        context = usual(**settings)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_3_13)
    assert as_admin(log_in(broker, "PLAIN", monkeypatch))
    with pytest.raises(GhStreamError, match="certificate verify failed"):
        as_admin(log_in(broker, "PLAIN", monkeypatch, CA_FILE=broker.stranger))
    with pytest.raises(GhStreamError, match=r"key usage.*-addext keyUsage=critical"):
        as_admin(log_in(broker, "PLAIN", monkeypatch, CA_FILE=broker.plain_authority))


def test_topics_do_without_the_settings_that_a_managed_cluster_refuses(broker):
    kafka = Kafka(broker.servers, "managed")
    as_admin(
        kafka, lambda admin: create_topics(admin, Names(KafkaAddress.parse(kafka.url)), 1, None)
    )
    settings = kafka.settings("score-changelog")
    assert (settings["cleanup.policy"], settings["segment.ms"]) == ("compact", "600000")
    assert settings["segment.bytes"] == str(2**30)  # the broker's own


def test_an_outage_abandons_nothing_and_ends_a_worker_that_waits_too_long(broker, tmp_path):
    config = {"abandon_after_seconds": 12}
    with Fleet(Kafka(broker.servers, "outage"), tmp_path, config) as fleet:
        impatient = fleet.worker("--role", "aggregate", "--horizons", "long", "--stall-seconds", 12)
        worker = fleet.worker().ready()
        impatient.ready()
        step = episode("m", end=False, reward=[1])
        worker.post(step)
        worker.report(steps=1)
        broker.kill()
        eventually(lambda: impatient.request("/healthz").status == 503)
        assert worker.request("/v1/steps", json_lines(step)).status == 503
        assert impatient.exit_code() == 2
        assert "aggregate has made no progress" in impatient.output

        broker.start()
        eventually(lambda: worker.post(episode("other", reward=[1])))
        assert worker.report(steps=2)["input"]["abandoned"] == 0
        assert worker.process.poll() is None
        worker.report(abandoned=1)  # silence counts again
