"""Ask a running evaluator from a training loop or a notebook."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from gh_stream.errors import GhStreamError
from gh_stream.recording import Recorder
from gh_stream.recording.http_reads import NotReadyError, check_address, read_route

if TYPE_CHECKING:
    from gh_stream.config.comparisons import Unit
    from gh_stream.outputs.comparison import ComparisonReport
    from gh_stream.outputs.evaluation import Evaluation
    from gh_stream.results.selection import Time, Where
    from gh_stream.runtime.replica import Replica

T = TypeVar("T")

_RETRY_SECONDS = 0.2


class Pairing(NamedTuple):
    """A match to play. `agent` takes the first seat."""

    agent: str
    opponent: str


class _Matches(msgspec.Struct):
    matches: list[dict[str, str]]


class _Weights(msgspec.Struct):
    weights: dict[str, float]


class _Waited(msgspec.Struct):
    mark: str | None = None  # while it has not caught up
    counted_episodes: int = 0


def connect(url: str = "http://127.0.0.1:8700", *, timeout: float = 60.0) -> "Client":
    """A client of the evaluator at `url`: `gh-stream serve`, or any worker.

    A token is read from GH_STREAM_TOKEN. A call raises GhStreamError if the evaluator can't be
    reached, or has no answer within `timeout` seconds.
    """
    check_address(url)
    return Client(url, timeout)


class Client:
    """It holds no connection, so threads and processes may share it."""

    def __init__(self, url: str, timeout: float) -> None:
        self.url, self.timeout = url, timeout

    def wait_for(self, recorder: Recorder) -> int:
        """Wait until all that the recorder has sent is in the rows, the verdicts and the ratings.

        It returns how many ended episodes the evaluator has counted, from all recorders.
        """
        if not recorder.flush(self.timeout):
            raise GhStreamError(f"the recorder could deliver nothing for {self.timeout:g} s")
        deadline = time.monotonic() + self.timeout
        waited = self._json("/v1/wait", {}, _Waited)
        while waited.mark:
            if time.monotonic() > deadline:
                raise GhStreamError(f"{self.url} has not caught up after {self.timeout:g} s")
            waited = self._json("/v1/wait", {"mark": waited.mark}, _Waited)
        return waited.counted_episodes

    def next_matches(
        self, game: str, count: int = 1, *, among: Iterable[str] | None = None
    ) -> list[Pairing]:
        """The matches that would soonest settle which agent is best. New agents come first.

        `among` names the agents that can play, which may include some that have not played yet.
        """
        query = {"game": game, "count": count, "among": _names(among)}
        return [Pairing(**each) for each in self._json("/v1/next-matches", query, _Matches).matches]

    def opponents(
        self, game: str, agent: str, *, among: Iterable[str] | None = None
    ) -> dict[str, float]:
        """How often the agent should train against each opponent. The weights add up to 1.

        `among` is as for `next_matches`.
        """
        query = {"game": game, "agent": agent, "among": _names(among)}
        return self._json("/v1/opponents", query, _Weights).weights

    def report(
        self, *, since: "Time" = None, until: "Time" = None, where: "Where" = ()
    ) -> "Evaluation":
        """What `evaluate` gives, of the matches that the evaluator keeps. It has no windows."""
        from gh_stream.api import evaluate_replica
        from gh_stream.results.selection import Selection

        return evaluate_replica(self._replica(), Selection.of(since, until, where))

    def compare(
        self,
        candidate: str,
        baseline: str,
        *,
        primary: str | None = None,
        guardrails: str | Sequence[str] = (),
        unit: "Unit | None" = None,
        since: "Time" = None,
        until: "Time" = None,
        where: "Where" = (),
    ) -> "ComparisonReport":
        """What `gh_stream.compare` gives, for any two agents, and safe to watch."""
        from gh_stream.api import compare_replica
        from gh_stream.results.selection import Selection

        selection = Selection.of(since, until, where)
        return compare_replica(
            candidate, baseline, self._replica(), selection, primary, guardrails, unit
        )

    def log(
        self, game: str, agent: str, step: int, *, tensorboard: Any = None, wandb: Any = None
    ) -> dict[str, float]:
        """Write the agent's rows and its rating at this step, and return them by their keys.

        `tensorboard` is a `SummaryWriter`, and `wandb` is a run of Weights & Biases.
        """
        from gh_stream.analysis.summary import SelfPlay
        from gh_stream.records.figures import Report
        from gh_stream.results.scalars import row_scalars, scalars_of

        report = self._json("/v1/report", {"game": game, "agent": agent}, Report)
        scalars = row_scalars(report.rows, agent)
        answer = self._json("/v1/self-play", {"game": game}, dict[str, Any])
        for league in msgspec.convert(answer["self_play"], list[SelfPlay]):
            for rating in (each for each in league.ratings if each.agent == agent):
                scalars |= scalars_of("elo", rating.elo, rating.ci)
            for curve in (each for each in league.rating_curves if each.agent == agent):
                scalars |= scalars_of("elo_gain", curve.gain.difference, curve.gain.ci)

        if tensorboard is not None:
            for key, value in scalars.items():
                tensorboard.add_scalar(key, value, step)
        if wandb is not None:
            wandb.log(scalars, step=step)
        return scalars

    def _replica(self) -> "Replica":
        from gh_stream.runtime.replica import Replica

        return self._decoded(msgspec.msgpack.Decoder(Replica), self._read("/v1/replica", {}))

    def _json(self, route: str, query: Mapping[str, object], kind: type[T]) -> T:
        return self._decoded(msgspec.json.Decoder(kind), self._read(route, query))

    def _decoded(
        self, decoder: "msgspec.json.Decoder[T] | msgspec.msgpack.Decoder[T]", body: bytes
    ) -> T:
        try:
            return decoder.decode(body)
        except msgspec.DecodeError as error:
            raise GhStreamError(f"{self.url} is no evaluator of this release: {error}") from None

    def _read(self, route: str, query: Mapping[str, object]) -> bytes:
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                return read_route(self.url, route, query, self.timeout)
            except NotReadyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)


def _names(among: Iterable[str] | None) -> list[str] | None:
    names = None if among is None else [among] if isinstance(among, str) else list(among)
    if names == []:
        raise GhStreamError("among names no agent")
    return names
