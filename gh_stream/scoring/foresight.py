"""Read ahead in a finished log, so that its first matches have a model of win chance too."""

from collections import deque
from collections.abc import Iterable, Iterator

from gh_stream.config import Config
from gh_stream.records.envelope import Envelope
from gh_stream.scoring.chance_models import MOST_GAMES, ChanceModels
from gh_stream.scoring.scorer import Scorer
from gh_stream.state import State

_AHEAD_BYTES = 2**25
_RECORD_BYTES = 1_000  # what a frame or a record is taken to cost beside its columns


def with_foresight(envelopes: Iterable[Envelope], models: ChanceModels) -> Iterator[Envelope]:
    """The same envelopes. Where a game first has a `lead`, what follows fixes its model."""
    source, ahead, studied = iter(envelopes), deque[Envelope](), set[str]()
    while ahead or _read(source, ahead):
        if len(studied) < MOST_GAMES and _games_with_lead(ahead[0]) - studied:
            size = sum(map(_bytes_of, ahead))
            while size < _AHEAD_BYTES and _read(source, ahead):
                size += _bytes_of(ahead[-1])
            games = _games_with_lead(ahead[0]) - studied
            scout = Scorer(Config(horizons=[]), State())
            for each in ahead:
                scout.apply([Envelope([f for f in each.frames if f.episode.game in games])])
            models.fixed |= {game: model for game in games if (model := scout.models.fit(game))}
            studied |= games
        yield ahead.popleft()


def _read(source: Iterator[Envelope], ahead: deque[Envelope]) -> bool:
    if (envelope := next(source, None)) is not None:
        ahead.append(envelope)
    return envelope is not None


def _games_with_lead(envelope: Envelope) -> set[str]:
    kinds = {(frame.episode.game, frame.columns) for frame in envelope.frames if frame.columns}
    return {game for game, columns in kinds if any(column.name == "lead" for column in columns)}


def _bytes_of(envelope: Envelope) -> int:
    records = len(envelope.frames) + len(envelope.match_records) + len(envelope.rejections)
    return _RECORD_BYTES * records + sum(len(b) for f in envelope.frames for b in f.buffers)
