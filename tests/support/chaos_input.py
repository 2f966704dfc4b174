"""Seeded input for the chaos run, in slices. Matches run across slices, so faults cut them."""

import json
import random
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from gh_stream import Recorder
from gh_stream.demo.werewolf import play_match
from gh_stream.records.envelope import ENVELOPE, Envelope, Rejection
from gh_stream.records.frame import Frame, pack_columns
from gh_stream.records.identity import EpisodeKey, MatchKey
from gh_stream.records.plain import PlainReader
from gh_stream.sources.mapping import Mapper
from tests.support import telemetry
from tests.support.fragile import poison
from tests.support.play import envelope, interleave, random_episode
from tests.support.serve import json_lines

LIVE_MATCHES = 20
TAPPED_SHARE = 0.05
REPEATED_SHARE = 0.05
EVENT_MATCHES_A_SLICE = 30
EVENTS_GAME = "shooter"


@dataclass
class Slice:
    """Pairs of Kafka key and value, with repeats. `clean` is the same input, once and in order."""

    steps: list = field(default_factory=list)
    telemetry: list = field(default_factory=list)
    events: list = field(default_factory=list)  # a studio's, of many kinds, as dicts
    clean: Envelope = field(default_factory=Envelope)


def make_slices(seed, faults, steps, folder):
    """One for each fault."""
    rng, count = random.Random(seed), len(faults)
    slices = [Slice() for _ in range(count)]
    framed = list(_framed_matches(rng, steps * (1 - TAPPED_SHARE)))
    groups = list(_tapped_matches(rng, steps * TAPPED_SHARE))
    tapped, taken = [step for group in groups for step in group], 0
    decided = list(_werewolf_matches(rng, max(2, count // 2), folder))
    for number, each in enumerate(slices):
        parts = (_part(items, number, count) for items in (framed, decided))
        for match, part in interleave(rng, list(parts)):
            each.clean.frames += part.frames
            each.clean.match_records += part.match_records
            each.steps.append((match.to_bytes(), ENVELOPE.encode(part)))
            if rng.random() < REPEATED_SHARE:
                each.steps.append(rng.choice(each.steps))
        if faults[number] == "poison step":
            bad = ENVELOPE.encode(envelope(poison(f"poison-{number}")))
            each.steps.insert(rng.randint(0, len(each.steps)), (b"poison %d" % number, bad))
            each.clean.rejections.append(Rejection("poison"))
        stop = max(taken, len(tapped) * (number + 1) // count)
        if faults[number] == "add partition":  # it would split the tap's running matches
            stop = next(end for end in accumulate(map(len, groups)) if end >= stop)
        records, taken = tapped[taken:stop], stop
        each.clean.frames += envelope(records).frames
        records += rng.sample(records, int(len(records) * REPEATED_SHARE))
        for _, step in sorted(
            (n + rng.uniform(0, 20), json.dumps(r)) for n, r in enumerate(records)
        ):
            each.telemetry.append((json.loads(step)["match_id"].encode(), step.encode()))
    _add_events(rng, slices, faults)
    return slices


def _add_events(rng, slices, faults):
    """Matches of mixed events, which SCORE joins. None runs while a partition is added."""
    mapper = Mapper(telemetry.CONFIG["fields"], mappings=telemetry.CONFIG["mappings"])
    reader, waiting = PlainReader(mapper, EVENTS_GAME), []
    for number, (each, fault) in enumerate(zip(slices, faults, strict=True)):
        matches = range(number * EVENT_MATCHES_A_SLICE, (number + 1) * EVENT_MATCHES_A_SLICE)
        waiting += [event for match in matches for event in telemetry.match_events(match, rng)]
        waiting.sort(key=lambda event: event["time"])
        ends_all = fault == "add partition" or each is slices[-1]
        count = len(waiting) if ends_all else len(waiting) * 2 // 3
        events, waiting = waiting[:count], waiting[count:]
        each.clean.rows += reader.read(json_lines(events)).rows
        each.events = events + rng.sample(events, int(len(events) * REPEATED_SHARE))
        rng.shuffle(each.events)


def _part(items, number, count):
    return items[len(items) * number // count : len(items) * (number + 1) // count]


def _framed_matches(rng, steps):
    """Frames of two-player matches, of which `LIVE_MATCHES` go on at any time."""
    live, begun = [], 0
    while live or steps > 0:
        while len(live) < LIVE_MATCHES and steps > 0:
            length = rng.randint(50, 1500)
            live.append(_match(rng, MatchKey("arena", "run", str(begun)), length))
            begun, steps = begun + 1, steps - 2 * length
        match = rng.choice(live)
        if part := next(match, None):
            yield part
        else:
            live.remove(match)


def _match(rng, match, length):
    numbers, winner = np.random.default_rng(rng.getrandbits(32)), rng.choice("ab")
    done = 0
    while done < length:
        size = min(rng.randint(1, 256), length - done)
        ids = np.arange(done, done + size, dtype="<i8")
        done += size
        for agent in "ab":
            arrays = {
                "timestamp": ids * 0.25,
                "state": numbers.random((size, 4)),
                "action": numbers.integers(3, size=size),
                "action_prob": numbers.dirichlet(np.ones(3), size),
                "reward": numbers.normal(size=size),
            }
            frame = Frame(
                EpisodeKey(match.game, match.run_id, match.match_id, agent, "0"),
                ids.tobytes(),
                *pack_columns(arrays),
                flags={"hit": np.flatnonzero(numbers.random(size) < 0.01).tolist()},
            )
            if done == length:
                frame.end, frame.outcome = "terminated", "win" if agent == winner else "loss"
            yield match, Envelope([frame])


def _tapped_matches(rng, steps):
    for group in range(max(1, round(steps / 1500))):
        yield interleave(rng, [random_episode(rng, f"{group}-{n}", 150) for n in range(10)])


def _werewolf_matches(rng, count, folder):
    path = folder / "werewolf.jsonl"
    with Recorder(path, game="werewolf", run_id="run") as recorder:
        for _ in range(count):
            play_match(recorder, rng)
    for line in path.read_bytes().splitlines():
        part = PlainReader().read(line)
        yield (part.match_records or [part.frames[0].episode])[0].match, part
