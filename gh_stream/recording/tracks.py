"""What a recorder remembers of an open episode or match, and what losing a part does to it."""

from dataclasses import dataclass, field

import msgspec

from gh_stream.limits import MAX_NAME_CHARS
from gh_stream.recording.packing import RecordedStep
from gh_stream.records.frame import End, Frame
from gh_stream.records.identity import EpisodeKey, Outcome

_MAX_ID_CHARS = MAX_NAME_CHARS - 16  # leaves room for the number of a part


@dataclass(eq=False, slots=True)
class EpisodeTrack:
    key: EpisodeKey
    opponent: str
    role: str
    seed: str
    rows: list[RecordedStep] = field(default_factory=list)  # steps that are not packed yet
    end: End | None = None
    outcome: Outcome | None = None
    gaps: int = 0
    begun: bool = False  # whether the current part has anything in the outbox or beyond

    def blank_frame(self, ends: bool) -> Frame:
        """A frame with no steps yet.

        An episode that lost steps has no true return or length, and no window may span the gap.
        So each stretch between gaps is an abandoned episode of its own, in the same match.
        """
        frame = Frame(self.key, opponent=self.opponent, role=self.role, seed=self.seed)
        if self.gaps:
            part = f"{self.key.episode_id[:_MAX_ID_CHARS]}~{self.gaps}"
            frame.episode = msgspec.structs.replace(self.key, episode_id=part)
        if ends:
            frame.end = "abandoned" if self.gaps else self.end or "abandoned"
            frame.outcome = None if frame.end == "abandoned" else self.outcome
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
