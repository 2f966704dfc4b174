"""What SCORE remembers of one open episode, in the form in which it is stored."""

import msgspec

from gh_stream.metrics.memory import StoredMemory
from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey, Outcome
from gh_stream.records.totals_batch import Status
from gh_stream.scoring.charting import CourseSoFar
from gh_stream.scoring.tracks import Track

FIRST_ID, LAST_ID = -(2**63), 2**63 - 1
# First and last ids of the latest stretches that were skipped: they tell late steps from repeats.
Gaps = tuple[tuple[int, int], ...]


class EpisodeState(msgspec.Struct):
    """`EpisodeSlots` holds the same in arrays."""

    key: EpisodeKey
    tracks: dict[str, Track]  # by layout
    heard_at: float = 0.0
    status: Status = Status.OPEN
    steps: int = 0
    last_id: int | None = None
    gaps: Gaps = ()
    block: int = 0
    block_steps: int = 0
    last_flags: tuple[str, ...] = ()
    memory: StoredMemory = {}
    fields: tuple[str, ...] = ()
    opponent: str = ""
    role: str = ""
    seed: str = ""
    outcome: Outcome | None = None
    stated_return: float | None = None
    stated_length: int | None = None
    rank: int | None = None
    team: str = ""
    labels: dict[str, str] = {}
    training_step: int | None = None
    began_at: float | None = None
    ended_at: float | None = None
    origin: str = ""
    terminated: bool = False
    moves: int = 0
    chart: CourseSoFar | None = None  # none for an episode that version 1 began
    whole: bool = True
    first_id: int | None = None  # of the first step to arrive; `LAST_ID` where the end came first
    player: str = ""
    fingerprint: tuple[int, ...] = (0,) * 5  # see `fingerprints.py`
    luck: float | None = None  # these two are sums over the steps of its present block
    action_luck: float | None = None
    stated_luck: float | None = None
    held: list[Frame] = []  # they wait for earlier steps
    waits: list[tuple[float, int]] = []  # when each frame is due, and its last id
