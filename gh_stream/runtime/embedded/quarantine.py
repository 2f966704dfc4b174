"""Turn the part of a message that makes a stage raise, as a plug-in may, into dead letters."""

from msgspec.structs import replace

from gh_stream.config import Config
from gh_stream.records.envelope import Envelope, reject_whole, split_by_match
from gh_stream.scoring import Scorer
from gh_stream.state import State


def quarantine(envelope: Envelope, config: Config, error: Exception) -> Envelope:
    """The matches that fail on a fresh scorer too go; if there are none such, all of them do."""
    records = Envelope(envelope.frames, envelope.match_records)
    matches = list(split_by_match(records, lambda match: match).values())
    if not matches:
        raise error  # it is no fault of the input
    failing = _failing(matches, config) or matches
    gone = {id(item) for match in failing for item in (*match.frames, *match.match_records)}
    reason = f"scoring failed with {type(error).__name__}: {error}"
    letters = [letter for match in failing for letter in reject_whole(match, reason)]
    return replace(
        envelope,
        frames=[frame for frame in envelope.frames if id(frame) not in gone],
        match_records=[record for record in envelope.match_records if id(record) not in gone],
        rejections=envelope.rejections + letters,
    )


def _failing(matches: list[Envelope], config: Config) -> list[Envelope]:
    try:
        Scorer(config, State()).apply(matches)
    except Exception:
        if half := len(matches) // 2:
            return _failing(matches[:half], config) + _failing(matches[half:], config)
        return matches
    return []
