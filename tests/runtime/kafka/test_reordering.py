import json
import random
from types import SimpleNamespace

import pytest
from aiokafka import TopicPartition

from gh_stream.config import Config
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.kafka.reordering import ReorderBuffer
from gh_stream.runtime.offline import run_stages
from tests.support.play import interleave, row_of

SOURCE = TopicPartition("telemetry", 0)


def fetched(records, first=0, key_of=lambda offset: None):
    values = (each if isinstance(each, bytes) else json.dumps(each).encode() for each in records)
    return {
        SOURCE: [
            SimpleNamespace(
                **SOURCE._asdict(), offset=n, timestamp=5000, key=key_of(n), value=value
            )
            for n, value in enumerate(values, first)
        ]
    }


def steps(*ids):
    return [{"match_id": "m", "step_id": step_id} for step_id in ids]


def ids(envelope):
    return [step_id for frame in envelope.frames for step_id in frame.ids()]


def release(buffer, now, position, end=None):
    buffer.note_ends({SOURCE: end or position}, now)
    return buffer.release({SOURCE: position})


def test_a_step_waits_for_one_that_belongs_before_it():
    buffer = ReorderBuffer(PlainReader(), seconds=1, sample=1)
    buffer.add(fetched(steps(0, 2)), now=0)
    assert release(buffer, 0.9, position=2)[1] == {}
    buffer.add(fetched(steps(3, 1), first=2), now=0.9)
    envelope, offsets = release(buffer, 1, position=4)
    assert (ids(envelope), offsets, envelope.recorded_at) == ([0, 1, 2], {SOURCE: 2}, 5.0)
    envelope, offsets = release(buffer, 2, position=4)
    assert (ids(envelope), offsets) == ([3], {SOURCE: 4})


@pytest.mark.parametrize("keys", [1, 2, 3, 1000])
def test_keys_change_nothing_even_where_they_divide_a_match(keys):
    records = [{"match_id": "m", "step_id": n, "reward": n} for n in range(200)]
    records[150] |= {"outcome": "win"}
    records[77] |= {"reward": "no number"}
    random.Random(keys).shuffle(records)
    records += [{"record": "match_end", "match_id": n} for n in range(100)]
    buffer = ReorderBuffer(PlainReader(), seconds=0, sample=1)
    buffer.add(fetched(records, key_of=lambda offset: offset % keys), now=0)
    envelope, _ = release(buffer, 0, position=300)

    rewards = [reward for frame in envelope.frames for reward in frame.arrays()["reward"]]
    assert ids(envelope) == rewards == [n for n in range(200) if n != 77]
    assert [(f.ids()[-1], f.outcome) for f in envelope.frames if f.end] == [(150, "win")]
    assert [json.loads(each.payload)["step_id"] for each in envelope.rejections] == [77]
    assert [each.match.match_id for each in envelope.match_records] == list(map(str, range(100)))


def test_time_alone_releases_nothing_while_there_is_more_to_read():
    buffer = ReorderBuffer(PlainReader(), seconds=1, sample=1)
    buffer.add(fetched(steps(1)), now=0)
    assert release(buffer, 100, position=1, end=2)[1] == {}
    buffer.add(fetched(steps(0), first=1), now=100)
    assert ids(release(buffer, 100, position=2, end=50)[0]) == [0, 1]


@pytest.mark.parametrize(("state", "max_bytes"), [({}, 3400), ({"state": [0] * 1000}, 84_000)])
def test_a_backlog_leaves_by_size(state, max_bytes):
    buffer = ReorderBuffer(PlainReader(), seconds=1, sample=1, max_bytes=max_bytes)  # 10.5 steps
    sent = []
    for number in range(100):
        buffer.add(fetched([steps(number)[0] | state], first=number), now=0)
        sent += ids(release(buffer, 0, position=number + 1, end=10**6)[0])
    assert sent == list(range(89))


def test_the_offset_is_the_step_id_and_garbage_is_passed_on():
    buffer = ReorderBuffer(PlainReader(), seconds=0, sample=1)
    buffer.add(fetched([{"match_id": 1}, b"{", b"", {"reward": 1}, {"match_id": 1}], 40), now=0)
    envelope, offsets = release(buffer, 0, position=45)
    assert (ids(envelope), offsets) == ([40, 44], {SOURCE: 45})
    assert [(each.origin, each.payload) for each in envelope.rejections] == [
        ("telemetry partition 0 offset 41", b"{"),
        ("telemetry partition 0 offset 43", b'{"reward": 1}'),
    ]


def test_sampling_keeps_whole_matches_and_always_the_same_ones():
    def kept(share):
        records = []
        for match in range(1000):
            records += [{"match_id": match, "agent": agent, "step_id": 0} for agent in "ab"]
            records.append({"record": "match_end", "match_id": match})
        buffer = ReorderBuffer(PlainReader(), seconds=0, sample=share)
        buffer.add(fetched(records), now=0)
        envelope, _ = release(buffer, 0, position=3000)
        matches = {record.match for record in envelope.match_records}
        assert {frame.episode.match for frame in envelope.frames} == matches
        assert envelope.steps == 2 * len(matches)
        return matches

    assert 200 < len(kept(0.25)) < 300  # 3.6 standard deviations
    assert kept(0.25) < kept(0.5)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.slow
def test_crashes_lose_no_reordered_step_and_end_no_episode_early(seed):
    rng = random.Random(seed)
    episodes = [[{"match_id": m, "step_id": n, "reward": 1} for n in range(30)] for m in range(6)]
    for match, episode in enumerate(episodes):
        if match % 2:
            episode[-1]["terminated"] = True
        else:
            episode.append({"record": "episode_end", "match_id": match})
    ordered = list(enumerate(interleave(rng, episodes)))
    topic = [record for _, record in sorted(ordered, key=lambda at: at[0] + rng.uniform(0, 15))]

    delivered, committed, now = [], 0, 0  # record n is written at time n
    while committed < len(topic):
        buffer, position = ReorderBuffer(PlainReader(), seconds=16, sample=1), committed
        while rng.random() < 0.95:
            now += rng.randint(0, 8)
            end = min(now, len(topic))
            if records := topic[position : min(end, position + rng.randint(1, 12))]:
                buffer.add(fetched(records, position), now)
                position += len(records)
            envelope, offsets = release(buffer, now, position, end)
            if rng.random() < 0.1:  # killed in mid-delivery
                del envelope.frames[rng.randint(0, len(envelope.frames)) :]
                delivered.append(envelope)
                break
            delivered.append(envelope)
            committed = offsets.get(SOURCE, committed)

    report = run_stages(delivered, Config()).report
    assert (report.input.steps, report.input.late) == (180, 0)
    assert (row_of(report, "episode_return", "default").mean, report.input.abandoned) == (30, 0)
