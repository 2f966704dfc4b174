"""What was recorded between two flushes, ready to be encoded."""

from dataclasses import dataclass, field

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.recording.packing import RecordedStep, fill_frame, readable
from gh_stream.recording.tracks import EpisodeTrack, place
from gh_stream.records.decisions import MatchRecord
from gh_stream.records.envelope import Rejection
from gh_stream.records.frame import Frame
from gh_stream.records.frame_batch import FrameBatch


class RecordedSteps(msgspec.Struct, gc=False):
    """Steps of one episode, as they were given and as a frame."""

    frame: Frame
    rows: list[RecordedStep]


@dataclass
class RecordedBatch:
    runs: list[RecordedSteps] = field(default_factory=list)
    batches: list[FrameBatch] = field(default_factory=list)
    match_records: list[MatchRecord] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    recorded_at: float = 0.0

    def add_steps(self, track: EpisodeTrack, ends: bool, rows: list[RecordedStep]) -> None:
        """Add an episode's steps. A value that fits no frame costs only its field."""
        blank = track.blank_frame(ends)
        try:
            self.runs.append(RecordedSteps(fill_frame(blank, rows) if rows else blank, rows))
        except BadRecordError:

            def lose(step_id: int, field: str, why: object) -> None:
                self.rejections += track.lose_field(step_id, field, why)

            self._add_in_parts(blank, [readable(row, lose) for row in rows])

    def _add_in_parts(self, blank: Frame, rows: list[RecordedStep]) -> None:
        """Steps that each fit a frame may not fit one together, as when their widths differ."""
        try:
            self.runs.append(RecordedSteps(fill_frame(blank, rows), rows))
        except BadRecordError as error:
            unended = msgspec.structs.replace(blank, end=None, outcome=None, rank=None)
            if middle := len(rows) // 2:
                self._add_in_parts(unended, rows[:middle])
                self._add_in_parts(blank, rows[middle:])
            else:
                self.rejections.append(Rejection.of(error, origin=place(blank.episode, rows[0][0])))
                self.runs += [RecordedSteps(blank, [])] if blank.end else []
