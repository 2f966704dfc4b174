"""Where a Kafka cluster is and how to log in to it, for every client that we make."""

import os
import re
import ssl
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gh_stream.errors import ConfigError

DEFAULT_PREFIX = "gh-stream"

_VARIABLE_PREFIX = "GH_STREAM_KAFKA_"
_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>[0-9]{1,5})")
_PREFIX = re.compile(r"[a-zA-Z0-9._-]{1,100}")
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
_ON_THIS_MACHINE = re.compile(r"http://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?(/.*)?")
# OpenSSL's X509_V_ERR codes for the checks that `ssl.VERIFY_X509_STRICT` adds.
_STRICT_CHECKS = range(78, 95)


@dataclass(frozen=True)
class KafkaAddress:
    """Bootstrap servers, and the prefix of one evaluator's topics.

    >>> address = KafkaAddress.parse("kafka://a:9092,b:9092/staging")
    >>> address.servers, address.topic("steps")
    (('a:9092', 'b:9092'), 'staging-steps')
    """

    servers: tuple[str, ...]
    prefix: str = DEFAULT_PREFIX

    @classmethod
    def parse(cls, text: str) -> "KafkaAddress":
        if "@" in text:  # not echoed, since it holds a password
            raise ConfigError(
                "a Kafka address takes no login: set GH_STREAM_KAFKA_USERNAME and "
                "GH_STREAM_KAFKA_PASSWORD"
            )
        hosts, _, prefix = text.strip().removeprefix("kafka://").partition("/")
        servers = tuple(server.strip() for server in hosts.split(","))
        for server in servers:
            found = _SERVER.fullmatch(server)
            if not found or not 0 < int(found["port"]) < 2**16:
                raise ConfigError(
                    f"a Kafka address is HOST:PORT or kafka://HOST:PORT,HOST:PORT/PREFIX, "
                    f"not {text!r}"
                )
        prefix = prefix.rstrip("/") or DEFAULT_PREFIX
        if not _PREFIX.fullmatch(prefix):
            raise ConfigError(
                f"a topic prefix is up to 100 letters, digits, '.', '_' and '-', not {prefix!r}"
            )
        return cls(servers, prefix)

    def __str__(self) -> str:
        return f"kafka://{','.join(self.servers)}/{self.prefix}"

    def topic(self, name: str) -> str:
        return f"{self.prefix}-{name}"

    def client_options(self) -> dict[str, Any]:
        """Keyword arguments for any aiokafka client: the servers, TLS and SASL."""
        # A password crosses the network in the clear only if the user asks for that by name.
        usual = "SSL" if _setting("CA_FILE") or _setting("CERT_FILE") else "PLAINTEXT"
        has_oauth = _setting("OAUTH_TOKEN_URL") or _setting("OAUTH_TOKEN_FILE")
        usual = "SASL_SSL" if _setting("USERNAME") or has_oauth else usual
        protocol = _choice("SECURITY_PROTOCOL", _PROTOCOLS, usual)
        options: dict[str, Any] = {
            "bootstrap_servers": list(self.servers),
            "security_protocol": protocol,
        }
        if protocol.endswith("SSL"):
            options["ssl_context"] = _tls_context()
        if protocol.startswith("SASL"):
            mechanism = _choice(
                "SASL_MECHANISM", _MECHANISMS, "OAUTHBEARER" if has_oauth else "PLAIN"
            )
            options["sasl_mechanism"] = mechanism
            if mechanism == "OAUTHBEARER":
                options["sasl_oauth_token_provider"] = _token_provider()
            else:
                options["sasl_plain_username"], options["sasl_plain_password"] = _login(protocol)
        return options


def explain_refusal(error: BaseException) -> str:
    """Why a connection failed, with the cure where the error's own words don't suggest it."""
    if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in _STRICT_CHECKS:
        return (
            f"{error.verify_message}. From 3.13 on, Python refuses certificates that break "
            "RFC 5280, as a CA from plain `openssl req -x509` does. Make the CA again with "
            "`-addext keyUsage=critical,keyCertSign,cRLSign`, and sign the broker's certificate "
            "with authorityKeyIdentifier=keyid"
        )
    return str(error).removeprefix("KafkaConnectionError: ") or type(error).__name__


def _login(needed_by: str) -> tuple[str, str]:
    if not ((user := _setting("USERNAME")) and (password := _setting("PASSWORD"))):
        raise ConfigError(
            f"{needed_by} needs GH_STREAM_KAFKA_USERNAME and GH_STREAM_KAFKA_PASSWORD"
        )
    return user, password


def _token_provider() -> object:
    pairs = _setting("OAUTH_EXTENSIONS") or ""
    if path := _setting("OAUTH_TOKEN_FILE"):
        from gh_stream.recording.kafka_oauth import TokenFile  # it imports aiokafka

        return TokenFile(Path(path), _extensions(pairs))
    if not (url := _setting("OAUTH_TOKEN_URL")):
        raise ConfigError(
            "OAUTHBEARER needs GH_STREAM_KAFKA_OAUTH_TOKEN_URL or GH_STREAM_KAFKA_OAUTH_TOKEN_FILE"
        )
    if not (url.startswith("https://") or _ON_THIS_MACHINE.fullmatch(url)):
        raise ConfigError("GH_STREAM_KAFKA_OAUTH_TOKEN_URL gets a secret, so it must be https://")
    return _client_credentials(url, *_login("A token URL"), _setting("OAUTH_SCOPE"), pairs)


@cache  # so that a process's clients share their tokens
def _client_credentials(
    url: str, client: str, secret: str, scope: str | None, pairs: str
) -> object:
    from gh_stream.recording.kafka_oauth import ClientCredentials

    return ClientCredentials(url, client, secret, scope, _extensions(pairs))


def _extensions(text: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in text.split(",") if pair.strip()]
    if not all(name.strip().isalpha() and value for name, _, value in pairs):
        raise ConfigError("GH_STREAM_KAFKA_OAUTH_EXTENSIONS must be NAME=VALUE,NAME=VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _setting(name: str) -> str | None:
    return os.environ.get(_VARIABLE_PREFIX + name) or None


def _choice(name: str, allowed: tuple[str, ...], default: str) -> str:
    value = (_setting(name) or default).upper()
    if value not in allowed:
        raise ConfigError(f"{_VARIABLE_PREFIX}{name} must be one of {', '.join(allowed)}")
    return value


def _tls_context() -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=_setting("CA_FILE"))
    except OSError as error:
        raise ConfigError(f"can't load GH_STREAM_KAFKA_CA_FILE as PEM: {error}") from None
    if certificate := _setting("CERT_FILE"):
        try:
            password = _setting("KEY_PASSWORD") or ""  # None would prompt on the terminal
            context.load_cert_chain(certificate, _setting("KEY_FILE"), password)
        except OSError as error:
            raise ConfigError(
                f"can't load GH_STREAM_KAFKA_CERT_FILE and GH_STREAM_KAFKA_KEY_FILE as PEM: {error}"
            ) from None
    return context
