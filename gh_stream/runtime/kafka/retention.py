"""How long each topic goes on holding what is in it now."""

import time

from aiokafka.admin import AIOKafkaAdminClient

from gh_stream.records.removal import KeepingTopic
from gh_stream.runtime.kafka.topics import Names, describe_settings, topic_settings


async def keeping_topics(admin: AIOKafkaAdminClient, names: Names) -> list[KeepingTopic]:
    topics = list(topic_settings(names))
    described = await describe_settings(admin, topics)
    return [_keeping(topic, described.get(topic)) for topic in topics]


def _keeping(topic: str, settings: dict[str, str] | None) -> KeepingTopic:
    """Kafka deletes whole segments, each once its last message is older than the retention."""
    if settings is None:
        return KeepingTopic(topic, None)
    if "delete" not in settings["cleanup.policy"]:
        return KeepingTopic(topic, None, is_compacted=True)
    retention_ms, segment_ms = int(settings["retention.ms"]), int(settings.get("segment.ms", 0))
    until = time.time() + (retention_ms + segment_ms) / 1000
    return KeepingTopic(topic, until if retention_ms >= 0 else None)
