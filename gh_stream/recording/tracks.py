"""What a recorder remembers of an open episode or match, and what losing a part does to it."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from gh_stream.limits import MAX_NAME_CHARS
from gh_stream.recording.packing import RecordedStep
from gh_stream.recording.values import to_labels, to_whole_number
from gh_stream.records.envelope import Rejection
from gh_stream.records.frame import End, Frame
from gh_stream.records.identity import EpisodeKey, Outcome, as_name

FACT_FIELDS = ("team", "labels", "training_step", "rank")
_MAX_ID_CHARS = MAX_NAME_CHARS - 16  # leaves room for the number of a part


@dataclass(eq=False, slots=True)
class EpisodeTrack:
    key: EpisodeKey
    opponent: str
    role: str
    seed: str
    team: str = ""
    player: str = ""
    labels: dict[str, str] = field(default_factory=dict)  # replaced whole, as frames share it
    training_step: int | None = None
    rank: int | None = None
    rows: list[RecordedStep] = field(default_factory=list)  # steps that are not packed yet
    # Whether others play too. Its latest step then waits, since their move may end the game.
    has_others: bool = False
    end: End | None = None
    outcome: Outcome | None = None
    closed: bool = False  # its end is on the way, and nothing can be added
    lost_fields: frozenset[str] = frozenset()
    gaps: int = 0
    begun: bool = False  # whether the current part has anything in the outbox or beyond

    def set_fact(self, name: str, value: Any) -> None:
        """Set one of `FACT_FIELDS`. As in plain JSON, the first value stays, and the last rank."""
        if name == "labels":
            self.labels = to_labels(value, self.labels)
        elif name == "team":
            self.team = self.team or as_name(value, name)
        elif name == "rank":
            self.rank = to_whole_number(value, 1, 2**31)
        elif self.training_step is None:
            self.training_step = to_whole_number(value, 0, 2**53)

    def lose_field(self, step_id: int, field: str, why: object) -> list[Rejection]:
        """The dead letter for a field that can't be read: one for each episode."""
        if field in self.lost_fields:
            return []
        self.lost_fields |= {field}
        reason = f"can't read {field}: {str(why)[:200]}. The rest of the step is kept"
        return [Rejection.of(reason, origin=place(self.key, step_id))]

    def blank_frame(self, ends: bool) -> Frame:
        """A frame with no steps yet.

        An episode that lost steps has no true return or length, and no window may span the gap.
        So each stretch between gaps is an abandoned episode of its own, in the same match.
        """
        frame = Frame(self.key, opponent=self.opponent, role=self.role, seed=self.seed)
        frame.team, frame.labels, frame.training_step = self.team, self.labels, self.training_step
        frame.player = self.player
        if self.gaps:
            part = f"{self.key.episode_id[:_MAX_ID_CHARS]}~{self.gaps}"
            frame.episode = msgspec.structs.replace(self.key, episode_id=part)
        if ends:
            frame.end = "abandoned" if self.gaps else self.end or "abandoned"
            if frame.end != "abandoned":
                frame.outcome, frame.rank = self.outcome, self.rank
        return frame

    def lose_steps(self) -> Frame | None:
        """Start the next part. Returns the frame that abandons the last, if that had begun."""
        last = msgspec.structs.replace(self.blank_frame(ends=False), end="abandoned")
        begun, self.begun = self.begun, False
        self.gaps += 1
        return last if begun else None


@dataclass(eq=False, slots=True)
class MatchTrack:
    begun: bool = False
    # Later decisions would be scored against a wrong state of the game, so they are dropped too.
    has_gap: bool = False


def place(episode: EpisodeKey, step_id: object) -> str:
    return f"episode {episode.episode_id} of {episode.agent}, step {step_id}"
