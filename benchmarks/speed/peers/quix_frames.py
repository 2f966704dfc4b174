"""Quix Streams given our frames and our SCORE stage, a message at a time as is its way."""

import sys
from pathlib import Path

import msgspec
from quixstreams import Application

from gh_stream.config.loading import load_config
from gh_stream.records.envelope import decode_envelope
from gh_stream.records.scores import SCORES
from gh_stream.scoring import Scorer
from gh_stream.state import State

servers, source, target, folder = sys.argv[1:]
memory = State()
scorer = Scorer(load_config(Path(__file__).parents[1] / "config.yaml"), memory)


def score(message, state):
    scored = scorer.apply([decode_envelope(message)])
    state.set_bytes("changes", msgspec.msgpack.encode(memory.changes()))
    return SCORES.encode(scored.scores)


app = Application(
    servers, consumer_group=target, auto_offset_reset="earliest", state_dir=folder, loglevel="ERROR"
)
frames = app.dataframe(app.topic(source, value_deserializer="bytes"))
frames.apply(score, stateful=True).to_topic(app.topic(target, value_serializer="bytes"))
app.run()
