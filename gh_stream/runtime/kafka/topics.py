"""The names of topics and groups, their creation, and what is asked of them."""

import asyncio
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from gh_stream.errors import GhStreamError
from gh_stream.limits import MAX_MESSAGE_BYTES
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.identity import stable_hash
from gh_stream.runtime.kafka.cluster import is_passing, partition_counts, patiently

_log = logging.getLogger(__name__)

DEFAULT_PARTITIONS = 4

_DAY_MS = 86_400_000
_SAFE_REPLICAS, _SAFE_IN_SYNC = 3, 2
# Kafka refuses a time that is an hour ahead, and expires one that is old. So it sets the time.
_ANY = {"message.timestamp.type": "LogAppendTime"}
_LOG: dict[str, object] = {**_ANY, "cleanup.policy": "delete", "retention.ms": 7 * _DAY_MS}
# Small segments, because recovery reads all that has not been compacted yet.
_CHANGELOG: dict[str, object] = {
    **_ANY,
    "cleanup.policy": "compact",
    "segment.bytes": 32 * 2**20,
    "segment.ms": 600_000,
    "min.cleanable.dirty.ratio": 0.2,
}
_LEAST_MESSAGE_BYTES = MAX_MESSAGE_BYTES + 10_000


@dataclass(frozen=True)
class Names:
    """A named pipeline, or a subset of the horizons, has results of its own from the same steps.

    >>> names = Names(KafkaAddress.parse("localhost:9092"), ["short", "mid"])
    >>> names.steps, names.totals, names.group("score")
    ('gh-stream-steps', 'gh-stream-mid.short-totals', 'gh-stream-mid.short-score')
    >>> Names(names.address, pipeline="trial").totals
    'gh-stream-trial-totals'
    """

    address: KafkaAddress
    only_horizons: list[str] | None = None
    pipeline: str | None = None

    def _named(self, name: str) -> str:
        return self.address.topic(f"{self.pipeline}-{name}" if self.pipeline else name)

    def _own(self, name: str) -> str:
        if self.only_horizons is None:
            return self._named(name)
        horizons = sorted(set(self.only_horizons))
        subset = ".".join(horizons)
        if len(subset) > 60 or not all(re.fullmatch(r"[A-Za-z0-9_-]+", h) for h in horizons):
            subset = f"{stable_hash(horizons):016x}"
        return self._named(f"{subset}-{name}")

    @property
    def steps(self) -> str:
        return self.address.topic("steps")

    @property
    def scores(self) -> str:
        return self._named("scores")

    @property
    def dead_letters(self) -> str:
        return self._named("dead-letters")

    @property
    def reviews(self) -> str:
        return self._own("reviews")

    @property
    def results(self) -> str:
        return self._own("results")

    @property
    def totals(self) -> str:
        return self._own("totals")

    def group(self, role: str) -> str:
        return self._own(role)

    def changelog(self, role: str) -> str:
        return self._own(f"{role}-changelog")


def topic_settings(names: Names) -> dict[str, dict[str, object]]:
    return {
        names.steps: _LOG,
        names.scores: _LOG,
        names.reviews: _LOG,
        names.dead_letters: _LOG | {"retention.ms": 30 * _DAY_MS},
        names.totals: _LOG,
        names.results: _LOG | {"retention.ms": 30 * _DAY_MS},
        names.changelog("score"): _CHANGELOG,
        names.changelog("aggregate"): _CHANGELOG,
    }


async def create_topics(
    admin: AIOKafkaAdminClient, names: Names, partitions: int | None, replication: int | None
) -> None:
    """Create the topics that are missing, and refuse those that can't work as they are."""
    found, wanted = await partition_counts(admin), topic_settings(names)
    if wanted.keys() - found.keys():
        # A new cluster has no groups until enough of its brokers have come up for their replicas.
        await patiently(partial(admin.find_coordinator, names.group("score")))
    single = (names.dead_letters, names.totals, names.results, names.changelog("aggregate"))
    for topic, settings in wanted.items():
        if topic not in found:
            count = 1 if topic in single else found.get(names.steps, partitions)
            await _create(admin, topic, count or DEFAULT_PARTITIONS, replication, settings)
        while topic not in found:  # another worker may have been first, with another count
            found.update(await partition_counts(admin))
            await asyncio.sleep(0 if topic in found else 0.05)
        if partitions and found[names.steps] < partitions:
            raise GhStreamError(
                f"{names.steps} has {found[names.steps]} partitions, not {partitions}. Leave out "
                "--partitions, or add some with Kafka's own tools: workers follow"
            )
    for topic, most in {
        **dict.fromkeys(single, 1),
        names.changelog("score"): found[names.steps],
    }.items():
        if found[topic] > most:
            raise GhStreamError(f"{topic} has {found[topic]} partitions and needs {most}")
    await _check_settings(admin, wanted)


async def _create(
    admin: AIOKafkaAdminClient,
    topic: str,
    count: int,
    replication: int | None,
    settings: dict[str, object],
) -> None:
    async def ask(replicas: int, chosen: Iterable[str], only_check: bool = False) -> Any:
        """Kafka's error, or None."""

        async def send() -> Any:
            new = NewTopic(
                topic, count, replicas, None, {key: str(settings[key]) for key in chosen}
            )
            response = await admin.create_topics([new], validate_only=only_check)
            _, code, reason = response.topic_errors[0]
            if code in (0, errors.TopicAlreadyExistsError.errno):
                return None
            if is_passing(error := errors.for_code(code)(reason)):
                raise error
            return error

        return await patiently(send)

    # Kafka counts the brokers that belong to the cluster, and not only those that are up now.
    for replicas in [replication] if replication else range(_SAFE_REPLICAS, 0, -1):
        in_sync = _SAFE_IN_SYNC if replicas >= _SAFE_REPLICAS else 1
        settings = settings | {"min.insync.replicas": in_sync}
        if not isinstance(
            error := await ask(replicas, settings), errors.InvalidReplicationFactorError
        ):
            break
    if isinstance(error, errors.PolicyViolationError | errors.InvalidConfigurationError):
        # A managed cluster keeps some settings to itself. We can do without all but this one.
        needed = "cleanup.policy"
        refused = [key for key in settings if await ask(replicas, {needed, key}, only_check=True)]
        if needed not in refused and not (error := await ask(replicas, settings.keys() - refused)):
            _log.info("The cluster's own %s apply to %s", " and ".join(refused), topic)
    if error:
        raise GhStreamError(f"can't create {topic}: {error}")


async def follow_added_partitions(admin: AIOKafkaAdminClient, names: Names) -> str | None:
    """Give each partition of `steps` one for its checkpoints, or say why that can't be done."""
    changelog = names.changelog("score")
    described = await admin.describe_topics([names.steps, changelog])
    counts = {topic["topic"]: len(topic["partitions"]) for topic in described}
    if not 0 < counts[changelog] < (count := counts[names.steps]):
        return None
    try:
        await admin.create_partitions({changelog: NewPartitions(count)})
        _log.info("%s has %d partitions now, and so has %s", names.steps, count, changelog)
    except errors.InvalidPartitionsError:
        pass  # another worker was first
    except errors.KafkaError as error:
        if is_passing(error):
            raise
        return (
            f"Only {counts[changelog]} of the {count} partitions of {names.steps} are read. Give "
            f"{changelog} {count} partitions, which Kafka does not let a worker do: {error}"
        )
    return None


async def safety_warning(admin: AIOKafkaAdminClient, names: Names) -> str | None:
    """Of topics that the loss of one broker can harm, where the cluster could do better."""
    described = await admin.describe_topics(list(topic_settings(names)))
    replicas = {t["topic"]: [each["replicas"] for each in t["partitions"]] for t in described}
    brokers = {broker["node_id"] for broker in (await admin.describe_cluster())["brokers"]}
    brokers.update(node for topic in replicas.values() for nodes in topic for node in nodes)
    faults: dict[str, list[str]] = {}
    for topic, settings in (await describe_settings(admin, replicas)).items():
        fewest = min(map(len, replicas[topic]), default=_SAFE_REPLICAS)
        if fewest < min(len(brokers), _SAFE_REPLICAS):
            fault = f"replication factor {fewest}"
        elif fewest > 1 and int(settings.get("min.insync.replicas", _SAFE_IN_SYNC)) < _SAFE_IN_SYNC:
            fault = "min.insync.replicas=1"
        elif fewest > 1 and settings.get("unclean.leader.election.enable") == "true":
            fault = "unclean.leader.election.enable=true"
        else:
            continue
        faults.setdefault(fault, []).append(topic)
    listed = "; ".join(
        f"{fault} on {', '.join(sorted(topics))}" for fault, topics in sorted(faults.items())
    )
    return f"Kafka may lose accepted steps when one broker fails: {listed}." if faults else None


async def describe_settings(
    admin: AIOKafkaAdminClient, topics: Iterable[str]
) -> dict[str, dict[str, str]]:
    """A user may be allowed to use a topic, and not to see its settings. It is left out then."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in topics]
    (response,) = await admin.describe_configs(resources)
    return {
        topic: {entry[0]: entry[1] for entry in entries}
        for error, _, _, topic, entries in response.resources
        if not error
    }


async def _check_settings(admin: AIOKafkaAdminClient, wanted: dict[str, dict[str, object]]) -> None:
    for topic, settings in (await patiently(partial(describe_settings, admin, wanted))).items():
        if settings["cleanup.policy"] != (policy := wanted[topic]["cleanup.policy"]):
            raise GhStreamError(
                f"{topic} has cleanup.policy={settings['cleanup.policy']}, which would lose "
                f"data: set it to {policy}"
            )
        if int(settings["max.message.bytes"]) < _LEAST_MESSAGE_BYTES:
            raise GhStreamError(
                f"{topic} has max.message.bytes={settings['max.message.bytes']}: "
                f"set it to {_LEAST_MESSAGE_BYTES} or more"
            )
