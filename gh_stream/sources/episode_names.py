"""Name the agent and the game of recordings whose Recorder was given none."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from gh_stream.records.decisions import MatchRecord, Roles
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame
from gh_stream.records.identity import DEFAULT_NAME, as_name
from gh_stream.sources.files import plain_name


class RecordingNames:
    """A Recorder writes `default` for a name that it lacks. `game` and `agent` replace that."""

    def __init__(self, game: str, agent: str) -> None:
        self._game, self._agent = game, agent
        self._files: dict[str, Path] = {}  # by run, of those that name no agent
        self._agents: dict[str, str] = {}  # by run

    def note(self, run_id: str, path: Path) -> None:
        """This run has an agent with no name, in this file."""
        self._files.setdefault(run_id, path)

    def settle(self, warn: Callable[[str], None]) -> None:
        """Once all are noted. Nothing says that two such files have the same agent."""
        paths = list(dict.fromkeys(self._files.values()))
        if self._agent != DEFAULT_NAME or len(paths) < 2:
            return
        names = dict(zip(paths, _shortest_names(paths), strict=True))
        self._agents = {run_id: names[path] for run_id, path in self._files.items()}
        warn(
            f"{len(paths):,} recordings name no agent, so each is an agent that is named after its "
            "file. If they are of one agent, pass --agent."
        )

    def apply(self, envelope: Envelope) -> None:
        if not self._agents and self._game == self._agent == DEFAULT_NAME:
            return
        for frame in envelope.frames:
            self._name_frame(frame)
        envelope.match_records = list(map(self._named_record, envelope.match_records))
        envelope.origins = [
            (replace(match, game=self._game_of(match.game)), origin)
            for match, origin in envelope.origins
        ]

    def _name_frame(self, frame: Frame) -> None:
        key = frame.episode
        if DEFAULT_NAME in (key.game, key.agent):
            agent = self._agent_of(key.agent, key.run_id)
            frame.episode = replace(key, game=self._game_of(key.game), agent=agent)
        frame.opponent = self._agent_of(frame.opponent, key.run_id)

    def _named_record(self, record: MatchRecord) -> MatchRecord:
        record = replace(record, game=self._game_of(record.game))
        if isinstance(record, Roles):
            seats = [
                replace(p, agent=self._agent_of(p.agent, record.run_id)) for p in record.players
            ]
            return replace(record, players=seats)
        return record

    def _game_of(self, game: str) -> str:
        return self._game if game == DEFAULT_NAME else game

    def _agent_of(self, agent: str, run_id: str) -> str:
        return self._agents.get(run_id, self._agent) if agent == DEFAULT_NAME else agent


def _shortest_names(paths: list[Path]) -> list[str]:
    """The files' names without endings, or else their folders', or else their paths.

    >>> _shortest_names([Path("logs/v7/run.jsonl"), Path("logs/v8/run.jsonl")])
    ['v7', 'v8']
    """
    stems = [Path(path.name[: len(plain_name(path.name))]).stem for path in paths]
    folders = [path.absolute().parent.name for path in paths]
    wholes = [str(path) for path in paths]
    names = next(each for each in (stems, folders, wholes) if len(set(each)) == len(paths))
    return [as_name(name[-200:], "the file's name") for name in names]
