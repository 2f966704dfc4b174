"""Write small logs, and read them back as plain values."""

import json
from dataclasses import dataclass, field

import numpy as np

from gh_stream.config import Config
from gh_stream.sources import read_paths


@dataclass
class Episode:
    """An absent value is None, and one that was not finite is infinity."""

    key: object
    ids: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    labels: tuple = ("", "", "")
    outcome: str | None = None
    end: str | None = None
    frames: list = field(default_factory=list, compare=False)

    def __getitem__(self, name):
        return [step.get(name) for step in self.steps]


@dataclass
class Log:
    episodes: list
    rejections: list
    match_records: list
    warnings: list = field(default_factory=list, compare=False)

    @property
    def said(self):
        return "\n".join(self.warnings)

    @property
    def rejected_at(self):
        return sorted(int(rejection.origin.split()[-1]) for rejection in self.rejections)


def write_lines(path, records):
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    path.write_text("".join(line + "\n" for line in lines))
    return path


def read(*paths, source="table", fields=None, game=None, agent=None, encoding=None):
    reading = read_paths(paths, source, Config(fields=fields or {}), game, agent, encoding=encoding)
    log = unpack(reading)
    log.warnings = reading.warnings
    assert all(episode.end for episode in log.episodes)
    return log


def unpack(envelopes):
    episodes, rejections, match_records = {}, [], []
    for envelope in envelopes:
        rejections += envelope.rejections
        match_records += envelope.match_records
        for frame in envelope.frames:
            frame.check()
            episode = episodes.setdefault(frame.episode, Episode(frame.episode))
            assert episode.end is None, "a frame came after its episode's end"
            episode.frames.append(frame)
            episode.ids += frame.ids().tolist()
            episode.steps += _steps(frame)
            labels = (frame.opponent, frame.role, frame.seed)
            episode.labels = tuple(a or b for a, b in zip(episode.labels, labels, strict=True))
            episode.outcome, episode.end = frame.outcome or episode.outcome, frame.end
    return Log(list(episodes.values()), rejections, match_records)


def _steps(frame):
    steps = [{} for _ in range(frame.size)]
    for name, values in frame.arrays().items():
        absent = np.isnan(values).reshape(frame.size, -1).all(axis=1)
        for step, value, is_absent in zip(steps, values.tolist(), absent, strict=True):
            if not is_absent:
                step[name] = value
    for name, rows in sorted(frame.flags.items()):
        for row in rows:
            steps[row].setdefault("flags", []).append(name)
    return steps
