"""How long the figures stand still: a pulse of steps on each partition, timed to /metrics."""

import asyncio
import re
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.client import HTTPException
from urllib.request import urlopen

from gh_stream.recording.kafka_clients import producer_client
from gh_stream.records.envelope import ENVELOPE
from tests.support.play import envelope, episode
from tests.support.services import eventually

BEAT_SECONDS = 0.5
WINDOW, STRIDE = 20, 10  # of the short horizon, so that each beat adds one window

_STEPS = re.compile(r"^gh_stream_steps_total (\S+)$", re.MULTILINE)
_BEATS = re.compile(
    r'^gh_stream_score_windows\{agent="(\d+)",game="pulse",horizon="short",metric="reward_rate"\} '
    r"(\S+)$",
    re.MULTILINE,
)


class Pulse:
    """A context manager. Each partition has one long episode, whose agent is its number."""

    def __init__(self, fleet):
        self._fleet = fleet
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=w, daemon=True) for w in (self._beat, self._watch)]
        self._sent_at = defaultdict(list)
        self._shown = defaultdict(int)
        self._longest = 0.0
        self._least_steps = {}  # what each process must show, if Prometheus is to see no reset
        self.sent = []
        self.resets = []

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, error_type, *_):
        self._ending.set()
        for thread in () if error_type else self._threads:
            thread.join()

    @property
    def partitions(self):
        return len(self._sent_at)

    def wait(self):
        """Until a beat that is sent from now on is in the figures, on every partition."""
        sent = {partition: len(times) for partition, times in self._sent_at.copy().items()}
        eventually(lambda: all(self._shown[p] > beats for p, beats in sent.items()), seconds=180)

    def take_longest_freeze(self):
        longest, self._longest = self._longest, 0.0
        return longest

    def _beat(self):
        topic = self._fleet.kafka.topic("steps")

        async def send(producer, partition, end=False):
            beats = len(self._sent_at[partition])
            first, size = (WINDOW + STRIDE * (beats - 1), STRIDE) if beats else (0, WINDOW)
            steps = episode(partition, end, first=first, reward=[1] * size)
            self.sent.append(
                envelope([s | {"game": "pulse", "agent": str(partition)} for s in steps])
            )
            self._sent_at[partition].append(time.monotonic())
            await producer.send(topic, ENVELOPE.encode(self.sent[-1]), partition=partition)

        async def run():
            async with producer_client(
                {"bootstrap_servers": self._fleet.kafka.servers}
            ) as producer:
                partitions = set()
                while not self._ending.is_set():
                    partitions = await producer.partitions_for(topic)
                    for partition in partitions:
                        await send(producer, partition)
                    await asyncio.sleep(BEAT_SECONDS)
                for partition in partitions:
                    await send(producer, partition, end=True)

        asyncio.run(run())

    def _watch(self):
        while not self._ending.wait(BEAT_SECONDS):
            most = max(self._least_steps.values(), default=0)
            for member in self._fleet.members.copy():
                self._least_steps.setdefault(member, most)
                if member.url and member.process.poll() is None and not member.is_paused:
                    with suppress(OSError, HTTPException):
                        self._scrape(member)
            for partition, times in self._sent_at.copy().items():
                if waiting := times[self._shown[partition] :]:
                    self._longest = max(self._longest, time.monotonic() - waiting[0])

    def _scrape(self, member):
        with urlopen(f"{member.url}/metrics", timeout=2) as reply:
            text = reply.read().decode()
        for steps in map(float, _STEPS.findall(text)):
            if steps < self._least_steps[member]:
                self.resets.append((member.log.name, self._least_steps[member], steps))
            self._least_steps[member] = steps
        for partition, beats in _BEATS.findall(text):
            self._shown[int(partition)] = max(self._shown[int(partition)], int(float(beats)))
