"""What was recorded between two flushes, ready to be encoded."""

from dataclasses import dataclass, field

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.recording.packing import RecordedStep, fill_frame
from gh_stream.records.decisions import MatchRecord
from gh_stream.records.envelope import Rejection
from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey


class RecordedSteps(msgspec.Struct, gc=False):
    """Steps of one episode, as they were given and as a frame."""

    frame: Frame
    rows: list[RecordedStep]


@dataclass
class RecordedBatch:
    runs: list[RecordedSteps] = field(default_factory=list)
    match_records: list[MatchRecord] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    recorded_at: float = 0.0

    def add_steps(self, blank: Frame, rows: list[RecordedStep]) -> None:
        """Add steps under the labels and the end of `blank`. A bad step costs only itself."""
        try:
            self.runs.append(RecordedSteps(fill_frame(blank, rows) if rows else blank, rows))
        except BadRecordError as error:
            if len(rows) == 1:
                self.rejections.append(Rejection.of(error, origin=place(blank.episode, rows[0][0])))
                if blank.end:
                    self.runs.append(RecordedSteps(blank, []))
            else:
                middle = len(rows) // 2
                self.add_steps(
                    msgspec.structs.replace(blank, end=None, outcome=None), rows[:middle]
                )
                self.add_steps(blank, rows[middle:])


def place(episode: EpisodeKey, step_id: object) -> str:
    return f"episode {episode.episode_id} of {episode.agent}, step {step_id}"
