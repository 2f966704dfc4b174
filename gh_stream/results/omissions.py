"""Say what was read and is in no figure, though it is no error."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gh_stream.config import Config
from gh_stream.records.figures import InputCounts
from gh_stream.records.match_rows import MOST_UNTRANSLATED
from gh_stream.records.notes import Note
from gh_stream.records.totals import Progress


def omission_warnings(
    counts: InputCounts, progress: Sequence[Progress], config: Config
) -> Iterator[Note]:
    untranslated = sum((Counter(each.untranslated) for each in progress), Counter[str]())
    if untranslated:
        values = untranslated.most_common(MOST_UNTRANSLATED)
        listed = ", ".join(f"{value!r} ({count:,})" for value, count in values)
        yield Note(
            f"Some results have no translation, and count as no outcome: {listed}. List "
            "each under `values` of `outcome` or `winner`, with null for one that is no result.",
            is_caution=True,
        )
    if counts.without_agent:
        yield Note(
            f"{counts.without_agent:,} rows are left out, as their player never got an agent. "
            "To count such players, map `agent` in the record that lists them, with a `default`."
        )
    if counts.unmapped and not counts.episodes and not counts.open:
        yield Note(
            f"{counts.unmapped:,} records fit no mapping, and none has made an episode.",
            is_caution=True,
        )
    if cut_short := sum(each.counts.get("cut short", 0) for each in progress):
        yield Note(
            f"{cut_short:,} matches were closed before their end, as more than "
            f"{config.limits.held_rows:,} rows waited to be joined: raise `limits.held_rows`.",
            is_caution=True,
        )
