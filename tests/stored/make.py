"""Make a sample of each stored format with the product: python -m tests.stored.make NEW_FOLDER

Run it when a format's version rises. A released sample is never made again.
"""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from gh_stream import Player, Recorder
from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import DEAD_LETTER, ENVELOPE
from gh_stream.records.judging import REVIEW
from gh_stream.records.plain import PlainReader
from gh_stream.records.scores import SCORES
from gh_stream.records.totals import TOTALS
from gh_stream.runtime.kafka.checkpoints import Checkpoints
from gh_stream.scoring import Scorer
from scripts.kafka import free_port
from tests.support.fake_judge import FakeJudge, scored
from tests.support.serve import serving
from tests.support.services import eventually

SIDES = [("old", 1, "loss"), ("new", 2, "win")]
CONFIG = {"comparisons": [{"baseline": "old"}], "judge": {"budget": 1, "panel_budget": 0}}


def play(recorder):
    """`new` wins all of its 20 matches with a return of 6, and `old` loses its 20 with 3."""
    batch = recorder.batch(10, labels={"map": "ice"}, opponent="bot", seed=range(10, 20))
    for agent, reward, outcome in SIDES:
        batch.label_episodes(agents=agent, training_step=np.arange(1000, 2000, 100))
        seen = {"state": [[n, 1] for n in range(10, 20)], "lead": reward - 1.5, "action": [1] * 10}
        for step in range(3):
            ending = {"terminated": step == 2, "outcome": outcome}
            batch.step(action_prob=[[0.5, 0.5]] * 10, reward=reward, **seen, **ending)
    for number in range(10):
        for agent, reward, outcome in SIDES:
            facts = {"seed": number, "labels": {"map": "ice"}, "training_step": 100 * number}
            with recorder.episode(agent=agent, opponent="bot", **facts) as episode:
                for _ in range(3):
                    seen = {"state": [number, 1], "lead": reward - 1.5}
                    episode.step(action=1, action_prob=[0.5, 0.5], reward=reward, **seen)
                episode.end(outcome)
    with recorder.match("village") as match:
        roles = enumerate(["seer", "villager", "werewolf"], 1)
        match.roles([Player(player=str(seat), agent="talker", role=role) for seat, role in roles])
        match.decision(kind="vote", player="1", target="2", day=1)


def unfinished():
    """An episode that is 300 steps in, and a line that is no record."""
    steps = (b'{"game":"g","match_id":"open","step_id":%d,"reward":1}\n' % i for i in range(300))
    return b"".join(steps) + b"no record\n"


def main(folder):
    folder.mkdir()
    with Recorder(folder / "recording.jsonl", game="g", run_id="r") as recorder:
        play(recorder)
    nowhere = f"http://127.0.0.1:{free_port()}"
    with Recorder(nowhere, game="g", run_id="r", spool=folder / "spool") as recorder:
        play(recorder)
    body = (folder / "recording.jsonl").read_bytes() + unfinished()

    with FakeJudge(scored(80)) as judge, tempfile.TemporaryDirectory() as scratch:
        config = CONFIG | {"judge": CONFIG["judge"] | {"url": judge.url, "model": "m"}}
        with serving(scratch, config=config) as server:
            server.request("/v1/steps", body)
            eventually(lambda: server.get("/v1/report")["cascade"]["light"])
            eventually(lambda: 'verdict="better"' in server.metrics())
            server.process.terminate()
            server.process.wait()
        for name in ("store.sqlite", "verdicts.sqlite"):
            shutil.copy(Path(scratch, "data", name), folder)

    async def write(records):
        for key, value in records.items():
            (folder / f"checkpoint-{key.decode().replace('/', '-')}").write_bytes(value)

    checkpoints, envelope = Checkpoints(0, {}, write), PlainReader().read(body)
    out = Scorer(parse_config(config), checkpoints.state).apply([envelope])
    asyncio.run(checkpoints.save(1))
    messages = [ENVELOPE, TOTALS, SCORES, REVIEW, DEAD_LETTER]
    records = [envelope, out.totals, out.scores, out.reviews[0], out.dead_letters[0]]
    for message, record in zip(messages, records, strict=True):
        (folder / f"{message.name}.msgpack").write_bytes(message.encode(record))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
