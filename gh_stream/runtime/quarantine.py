"""Turn the input that makes a stage raise, as a plug-in may, into dead letters."""

import logging
from collections.abc import Callable, Mapping
from itertools import groupby

from msgspec.structs import replace

from gh_stream.config import Config
from gh_stream.records.envelope import Envelope, reject_whole, split_by_match
from gh_stream.records.identity import MatchKey
from gh_stream.scoring import Scored, Scorer
from gh_stream.scoring.holding import REORDER_SECONDS
from gh_stream.state import State

logger = logging.getLogger(__name__)


class RewindError(Exception):
    """A stage may be half way through its work. Its driver must go back to the last checkpoint."""

    def __init__(self, number: int | None = None) -> None:
        self.number = number  # all went well below this message


class Quarantine:
    """Runs one partition's scorer, and outlives it, to learn which input is to blame.

    After a batch has failed its messages come one at a time. One that fails alone loses the
    matches that fail on a fresh scorer too, and if that does not help, all of its matches.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._suspects = range(0)
        self._errors: dict[int | None, list[Exception]] = {}  # by message; None is passing time

    def score(
        self,
        scorer: Scorer,
        envelopes: Mapping[int, Envelope],
        take: Callable[[Scored, int], None],
        origins: Mapping[int, str] | None = None,
    ) -> None:
        """Messages go by their numbers. `take` gets each result with the last that it covers."""

        def if_alone(number: int) -> int | None:
            return number if number in self._suspects or number in self._errors else None

        for _, group in groupby(envelopes, if_alone):
            first, *rest = numbers = list(group)
            origin = origins[first] if origins else ""
            batch = [self._clean(scorer, envelopes[first], first, origin)]
            try:
                take(scorer.apply(batch + [envelopes[number] for number in rest]), numbers[-1])
            except Exception as error:
                self._suspects = range(first, max(numbers[-1] + 1, self._suspects.stop))
                if not rest:
                    self._blame(first, error, origin or "Some input")
                raise RewindError(first) from error

    def pass_time(self, scorer: Scorer, seconds: float) -> Scored:
        """Steps that waited for earlier ones are scored here, and so may fail here."""
        if None in self._errors:
            held = self._clean(scorer, Envelope(), None, "")
            del self._errors[None]
            return scorer.apply([held])
        try:
            return scorer.pass_time(seconds)
        except Exception as error:
            self._blame(None, error, "Input that waited for earlier steps")
            raise RewindError from error

    def forget_below(self, number: int) -> None:
        """A checkpoint holds the messages below this one."""
        self._errors = {n: each for n, each in self._errors.items() if n is None or n >= number}

    def _blame(self, number: int | None, error: Exception, what: str) -> None:
        errors = self._errors.setdefault(number, [])
        if len(errors) == 2:
            raise error  # all of it was taken out, so it is no fault of the input
        logger.error("%s can't be scored, and goes to the dead letters", what, exc_info=error)
        errors.append(error)

    def _clean(
        self, scorer: Scorer, envelope: Envelope, number: int | None, origin: str
    ) -> Envelope:
        """With the steps that wait in the scorer, since this message may be what sets them free."""
        if not (errors := self._errors.get(number)):
            return envelope
        frames = scorer.take_held() + envelope.all_frames()
        own = _matches(envelope)
        matches = _matches(Envelope(frames, envelope.match_records))
        if not matches:
            raise errors[-1]
        failing = self._failing(list(matches.values())) if len(errors) == 1 else []
        failing = failing or [matches[match] for match in own or matches]
        gone = {id(item) for match in failing for item in (*match.frames, *match.match_records)}
        for frame in frames:
            if id(frame) in gone:
                scorer.rejected.add(frame)
        reason = f"scoring failed with {type(errors[-1]).__name__}: {errors[-1]}"
        letters = [
            replace(letter, origin=origin or next((frame.origin for frame in match.frames), ""))
            for match in failing
            for letter in reject_whole(match, reason)
        ]
        return replace(
            envelope,
            frames=[frame for frame in frames if id(frame) not in gone],
            match_records=[record for record in envelope.match_records if id(record) not in gone],
            rejections=envelope.rejections + letters,
            batches=[],
        )

    def _failing(self, matches: list[Envelope]) -> list[Envelope]:
        try:
            # It puts steps in order, as the real one did, and then waits no longer.
            scorer = Scorer(self._config, State(), reorder_seconds=REORDER_SECONDS)
            scorer.apply(matches)
            scorer.pass_time(REORDER_SECONDS)
        except Exception:
            if half := len(matches) // 2:
                return self._failing(matches[:half]) + self._failing(matches[half:])
            return matches
        return []


def _matches(envelope: Envelope) -> dict[MatchKey, Envelope]:
    return split_by_match(
        Envelope(envelope.all_frames(), envelope.match_records), lambda match: match
    )
