"""The order in which pages list the metrics of decisions, of which a ranking shows the first."""

from fnmatch import fnmatchcase

from gh_stream.records.figures import Row
from gh_stream.records.judging import DECISION_HORIZON, INVALID_METRIC, REVIEW_METRIC

# One figure for each kind of decision comes before any second one, such as a rubric's criteria.
_ORDER = (
    *(REVIEW_METRIC, "speech_score", "vote_skill", "*_skill", INVALID_METRIC),
    *("vote_score", "*_score", "review_*", "*"),
)


def telling_first(row: Row) -> int:
    """A key to sort by. It leaves the metrics of other horizons as they are."""
    if row.horizon != DECISION_HORIZON:
        return 0
    return next(at for at, pattern in enumerate(_ORDER) if fnmatchcase(row.metric, pattern))
