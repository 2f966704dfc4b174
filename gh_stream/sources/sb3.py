"""`--source sb3`: Stable-Baselines3's monitors and evaluations, gathered into runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from gh_stream.records.identity import DEFAULT_NAME, stable_hash
from gh_stream.records.notes import Note
from gh_stream.sources.files import InputFile, plain_name
from gh_stream.sources.sb3_logs import LoggedEpisode, TrainerLog, read_evaluations, read_monitor
from gh_stream.sources.source import Rows, Source
from gh_stream.sources.trainer_progress import read_progress

_ZOO_RUN = re.compile(r"(?P<game>.+-v\d+)_\d+(_[0-9a-f-]{36})?")
_NUMBERED_RUN = re.compile(r"(seed|run|trial)?[-_= ]?\d+", re.IGNORECASE)
_DATE = re.compile(r"[\d_.:T -]+")
_ONE_OF_SEVERAL = re.compile(r"\d+\.monitor\.csv")


class _RunKey(NamedTuple):
    folder: Path
    game: str
    file: str  # empty for the numbered files of a vector environment
    is_evaluation: bool


class Sb3Source(Source):
    endings = ("monitor.csv", "evaluations.npz")

    def read_all(self, files: Iterable[InputFile]) -> Iterator[tuple[InputFile, Rows]]:
        logs = []
        for file in files:
            if plain_name(file.path.name) == "progress.csv":  # only where the user names it
                yield from ((file, rows) for rows in read_progress(file, self.game, self.agent))
                continue
            is_evaluation = plain_name(file.path.name).endswith(".npz")
            logs.append(read_evaluations(file) if is_evaluation else read_monitor(file))
            yield from ((file, rejection) for rejection in logs[-1].rejections)
        runs = self._runs([log for log in logs if log.episodes])
        agents = self._agents(runs)
        trained = {(key.game, agents[key]) for key in runs if not key.is_evaluation}
        if not self.agent and (caution := _unlike_runs(agents)):
            logs[0].file.warn(caution)
        seen = set()
        for key, by_content in runs.items():
            agent, logs = agents[key], list(by_content.values())
            if key.is_evaluation and (key.game, agent) in trained:
                agent = f"{agent}-eval"
                logs[0].file.warn(
                    "Evaluations are kept apart from training episodes, which explore: those in "
                    "evaluations.npz are the agents whose names end in -eval."
                )
            contents = f"{stable_hash(agent, sorted(by_content)):016x}"
            if contents not in seen:  # a copy of a run is no second run
                seen.add(contents)
                run_id = f"{key.folder.name[:100]}-{contents[:8]}"
                yield logs[0].file, _table(logs, game=key.game, agent=agent, run_id=run_id)

    def _runs(self, logs: list[TrainerLog]) -> dict[_RunKey, dict[str, TrainerLog]]:
        folders = [log.file.path.absolute().parent for log in logs]
        stated = {
            folder: log.env_id for folder, log in zip(folders, logs, strict=True) if log.env_id
        }
        runs: defaultdict[_RunKey, dict[str, TrainerLog]] = defaultdict(dict)
        for folder, log in zip(folders, logs, strict=True):
            zoo, name = _ZOO_RUN.fullmatch(folder.name), plain_name(log.file.path.name)
            game = log.env_id or (stated.get(folder) if log.is_evaluation else None)
            game = game or self.game or (zoo["game"] if zoo else DEFAULT_NAME)
            key = _RunKey(
                folder, game, "" if _ONE_OF_SEVERAL.fullmatch(name) else name, log.is_evaluation
            )
            runs[key][log.file.content_hash] = log
        return runs

    def _agents(self, keys: Iterable[_RunKey]) -> dict[_RunKey, str]:
        """Each run's folder names its agent, unless the folder only numbers the run."""
        names = {key: _without_game(key.folder.name, key.game) for key in keys}
        parents = {
            key.folder.parent for key, name in names.items() if _NUMBERED_RUN.fullmatch(name)
        }
        agents = {}
        for key, name in names.items():
            has_game = name != key.folder.name
            is_numbered = _NUMBERED_RUN.fullmatch(name) and (has_game or len(parents) > 1)
            zoo = _ZOO_RUN.fullmatch(key.folder.name)
            if not name or is_numbered or (zoo and not _without_game(zoo["game"], key.game)):
                name = _without_game(key.folder.parent.name, key.game)
            agents[key] = self.agent or name or DEFAULT_NAME
        return agents


def _unlike_runs(agents: dict[_RunKey, str]) -> Note | None:
    """For runs of one agent whose paths differ in more than the number of a seed."""
    firsts: dict[tuple[str, str, bool], _RunKey] = {}
    for key, agent in agents.items():
        first = firsts.setdefault((key.game, agent, key.is_evaluation), key)
        if _words_of(first) != _words_of(key):
            return Note(
                f"{first.folder / first.file} and {key.folder / key.file} count as runs of one "
                f"agent, {agent!r}. If they are not, give each a folder with its own name.",
                is_caution=True,
            )
    return None


def _words_of(key: _RunKey) -> list[str]:
    parts = (*key.folder.parts, key.file.removesuffix("monitor.csv").rstrip("."))
    numbered = (_NUMBERED_RUN, _ZOO_RUN, _DATE)
    return [part for part in parts if part and not any(each.fullmatch(part) for each in numbered)]


def _without_game(folder: str, game: str) -> str:
    """
    >>> _without_game("a2c-LunarLander-v2", "LunarLander-v2"), _without_game("ppo_v2", "Pong")
    ('a2c', 'ppo_v2')
    """
    return re.sub(rf"[-_]?{re.escape(game.replace('/', '-'))}", "", folder).strip("-_ ")


def _table(logs: list[TrainerLog], **names: str) -> pa.Table:
    """A run's episodes in order of time. Its environments step together, one file each."""
    episodes = [episode for log in logs for episode in log.episodes]
    episodes.sort(key=lambda episode: (episode.time, episode.training_step))
    columns = dict(zip(LoggedEpisode._fields, zip(*episodes, strict=True), strict=True))
    del columns["time"]
    columns["training_step"] = tuple(len(logs) * step for step in columns["training_step"])
    columns["match_id"] = tuple(str(number) for number in range(1, len(episodes) + 1))
    same = {
        name: (value,) * len(episodes) for name, value in (names | {"end": "terminated"}).items()
    }
    return pa.table({name: list(values) for name, values in (columns | same).items()})
