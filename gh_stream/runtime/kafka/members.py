"""What workers know of one another. Each tells its format and its config by its client id."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import for_code

from gh_stream.config import Config
from gh_stream.records.identity import stable_hash
from gh_stream.runtime.kafka.topics import Names
from gh_stream.state import STATE_VERSION

ROLES = ("score", "aggregate", "judge")

_FORMAT = f"gh-stream-{STATE_VERSION}"
# These may differ from machine to machine, and change no figure.
_LOCAL_TO_A_JUDGE = ("concurrency", "calls_per_minute", "timeout_seconds", "cache", "cache_days")


def client_id(config: Config) -> str:
    """A short hash of each key that is not at its default.

    >>> client_id(Config(seed=7))
    'gh-stream-3.seed-...'
    """
    given, usual = _shared_settings(config), _shared_settings(Config())
    changed = [key for key in given if given[key] != usual[key]]
    digests = {key: stable_hash(json.dumps(given[key], sort_keys=True)) % 2**24 for key in changed}
    return ".".join([_FORMAT, *(f"{key}-{digest:06x}" for key, digest in digests.items())])


def _shared_settings(config: Config) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(json.dumps(msgspec.to_builtins(config)))  # keys as text
    judge = {key: value for key, value in settings["judge"].items() if key not in _LOCAL_TO_A_JUDGE}
    # A pipeline's topics are named by its horizons, in any order.
    return settings | {"judge": judge | {"url": bool(config.judge.url)}, "only_horizons": None}


async def members_of(
    admin: AIOKafkaAdminClient, names: Names, roles: Iterable[str] = ROLES
) -> list[dict[str, Any]]:
    members = []
    for role in roles:  # one at a time: aiokafka misreads a reply that holds several groups
        (response,) = await admin.describe_consumer_groups([names.group(role)])
        (group,) = response.to_object()["groups"]
        if group["error_code"]:
            raise for_code(group["error_code"])(group["group"])
        members += group["members"]
    return members


def of_another_format(members: list[dict[str, Any]]) -> list[str]:
    """The hosts of the workers that write what this release can't read, or the other way round."""
    return _hosts(each for each in members if each["client_id"].split(".")[0] != _FORMAT)


def config_warning(members: list[dict[str, Any]]) -> str | None:
    by_config = defaultdict(list)
    for member in members:
        by_config[frozenset(member["client_id"].split(".")[1:])].append(member)
    if len(by_config) < 2:
        return None
    differing = frozenset.union(*by_config) - frozenset.intersection(*by_config)
    keys = ", ".join(sorted({f"`{part.partition('-')[0]}`" for part in differing}))
    sides = " against ".join(sorted(", ".join(_hosts(each)) for each in by_config.values()))
    return (
        f"Workers have different configs, in {keys} ({sides}). A match is scored by whichever has "
        "its partition, so figures may leave out some of the play. Give them all one config."
    )


def _hosts(members: Iterable[dict[str, Any]]) -> list[str]:
    return sorted({member["client_host"].lstrip("/") for member in members})
