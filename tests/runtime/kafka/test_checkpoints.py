import asyncio
import random
from contextlib import suppress

import pytest

from gh_stream.errors import NewerFormatError
from gh_stream.records.versioned import Format
from gh_stream.runtime.kafka.checkpoints import Checkpoints


class KilledError(Exception):
    pass


class Changelog:
    """A compacted partition. A writer can be killed between any two records."""

    def __init__(self):
        self.records = {}
        self.writes_left = float("inf")

    async def write(self, changes):
        for key, value in changes.items():
            if self.writes_left <= 0:
                raise KilledError
            self.writes_left -= 1
            if value is None:
                self.records.pop(key, None)
            else:
                assert key not in self.records
                assert len(value) < 1_000_000
                self.records[key] = value


def message(offset):
    """What the input at this offset does to the state: a key, and its value or None."""
    rng = random.Random(offset)
    return rng.randrange(12), rng.choice([None, 10, 10, 10, 400_000])


def state_at(offset):
    latest = dict(map(message, range(offset)))
    return {key: bytes(size) for key, size in latest.items() if size}


class Writer:
    def __init__(self, changelog):
        self.checkpoints = Checkpoints(0, dict(changelog.records), changelog.write)
        self.table = self.checkpoints.state.table("t", int, bytes)
        self.offset = self.checkpoints.offset

    def work(self, count):
        for key, size in map(message, range(self.offset, self.offset + count)):
            if size:
                self.table[key] = bytes(size)
            elif key in self.table:
                del self.table[key]
        self.offset += count
        asyncio.run(self.checkpoints.save(self.offset))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_state_matches_its_offset_whoever_writes_and_dies(seed):
    rng, changelog = random.Random(seed), Changelog()
    writers = []
    for _ in range(60):
        if not writers or rng.random() < 0.3:
            writers = [*writers[-2:], Writer(changelog)]  # the older ones live on as zombies
        writer = rng.choice(writers)
        had_one = Writer(changelog).offset > 0
        changelog.writes_left = rng.choice([0, 1, 2, 3, *[float("inf")] * 8])
        try:
            writer.work(rng.randint(1, 6))
        except KilledError:
            writers.remove(writer)
        restored = Writer(changelog)
        assert restored.table == state_at(restored.offset)
        assert restored.offset > 0 or not had_one


def test_a_zombie_does_not_set_its_successor_back():
    changelog = Changelog()
    zombie = Writer(changelog)
    zombie.work(10)
    Writer(changelog).work(50)
    for _ in range(30):  # enough for deltas and for a new base
        zombie.work(1)
    assert Writer(changelog).offset == 60


def test_the_later_of_two_checkpoints_at_one_offset_wins():
    changelog = Changelog()
    for clock in range(8):
        writer = Writer(changelog)
        writer.table[0] = bytes(clock)
        changelog.writes_left = 1  # the old chain is not deleted
        with suppress(KilledError):
            writer.work(0)
        assert Writer(changelog).table[0] == bytes(clock)


def test_the_changelog_stays_bounded():
    changelog = Changelog()
    writer = Writer(changelog)
    for _ in range(100):
        writer.work(3)
        assert sum(map(len, changelog.records.values())) < 3 * 12 * 400_000
    for _ in range(500):
        writer.work(0)
    assert len(changelog.records) < 220


def test_a_checkpoint_of_a_later_release_is_refused():
    changelog = Changelog()
    changelog.records[b"0/x/0/0"] = Format("checkpoint", 2, int).encode(0)
    with pytest.raises(NewerFormatError):
        Writer(changelog)
