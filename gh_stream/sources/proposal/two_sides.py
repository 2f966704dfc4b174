"""Propose mappings for a table that has a match a row: two names, and then who won."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gh_stream.config.fields import FieldsConfig
from gh_stream.records.results_of_sides import DRAWS
from gh_stream.records.spelling import value_key
from gh_stream.records.step import STEP_FIELDS
from gh_stream.sources.column_names import list_names, plain_column
from gh_stream.sources.guessing import OUTCOME_OF_WORD, Guesses, fits
from gh_stream.sources.proposal import naming, rows_of_matches
from gh_stream.sources.proposal.naming import are_names, are_numbers, called, is_draw, plain
from gh_stream.sources.proposal.pairs import FIRST_AND_SECOND, WINNER_AND_LOSER, Pair, find_pairs
from gh_stream.sources.proposal.result_words import OPPOSITE, outcomes_of_first
from gh_stream.sources.proposal.sampling import Sample
from gh_stream.stats.thresholds import NEARLY_ALL

_WHO = "teams?|players?|p|models?|bots?|agents?|engine|fighter|user|club|generator|system|side|tie"
_SEATS = ("winner", "white", "home")
# The stems of a pair of names, the likeliest first.
_NAMES = (f"({_WHO})*(name)?", f"({_WHO})*(name|tag|abbr|abbrev|abbreviation|code|id)+")
_SCORES = (
    f"({_WHO}|final|ft|fulltime|total)*(scores?|goals?|pts|points|runs|g)({_WHO}|final|ft|total)*",
    f"({_WHO}|is)*(winner|wins?|won|result|outcome|reward|payoff|return)({_WHO})*",
)
_RESULTS = (
    f"(match|game)?(winner|winning|victor|wonby)({_WHO}|name|id|color|colour)*",
    "(match|game|final|ft|fulltime)?(result|outcome|res)|ftr",
    "(is)?(?!toss|half|ht)[a-z0-9]{1,12}?(wins?|won|result|outcome)|(win|won|result)[a-z0-9]{1,6}",
    "(final|ft)?score|ft|preference|vote|verdict|choice|win|won",
)
# Columns with these names of ours mean the same in a table of results.
_KEPT_FIELDS = ("game", "run_id", "seed", "training_step", "labels")
_MOST_WORDS = 150  # in a translation that a person can still check
_MOST_COLUMNS = 1_000


@dataclass
class _Result:
    reason: str
    fields: tuple[FieldsConfig, FieldsConfig]
    columns: list[str] = field(default_factory=list)


def guess_two_sides(sample: Sample) -> Guesses | None:
    """None if the rows are of another kind. A table that has `agent` has one side a row."""
    agents = [
        path for path in called("agent", sample.columns) if not re.search(r"[a-z]\.agent$", path)
    ]
    if agents or len(sample.columns) > _MOST_COLUMNS:
        return None
    return _Table(sample).guess()


def why_no_scores(sample: Sample) -> str:
    """A sentence on any column that is named as a side's score, and holds other things."""
    columns = sample.scalar_columns()
    for pair in find_pairs(columns) if len(columns) <= _MOST_COLUMNS else ():
        for column in pair.columns if re.fullmatch(_SCORES[0], pair.stem) else ():
            if not are_numbers(columns[column]):
                odd = next(value for value in columns[column] if not are_numbers([value]))
                return f" {column!r} holds values that are not numbers, such as {str(odd)[:40]!r}."
    return ""


class _Table:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._columns = sample.scalar_columns()
        self._are_steps = bool(called("step(id)?|tick|frame|ply", self._columns))
        pairs = find_pairs(self._columns)
        # A match's last step has its score and its winner, but only its own reward.
        self._pairs = [pair for pair in pairs if not (self._are_steps and "reward" in pair.stem)]

    def guess(self) -> Guesses | None:
        for names in self._name_pairs():
            if result := self._result(names):
                return self._guesses(names, result)
        return None

    def _name_pairs(self) -> Iterator[Pair]:
        """Seats come before a winner and a loser, since they also tell who began."""
        pairs = [pair for pair in self._pairs if self._has_two_names(pair)]
        for stem in _NAMES:
            yield from (pair for pair in pairs if re.fullmatch(stem, pair.stem))
        yield from filter(self._shares_text, pairs)
        yield from self._columns_of_winners()

    def _has_two_names(self, pair: Pair) -> bool:
        rows = self._sample.rows_with(*pair.columns)
        values = [value for row in rows for value in row]
        if len(rows) < self._sample.size / 2 or not are_names(values):
            return False
        # With no word for what they are, numbers such as `wins` and `losses` name nobody.
        says_who = re.search(f"id$|^({_WHO})+$", pair.stem) or plain(pair.columns[0]) in _SEATS
        return not are_numbers(values) or bool(says_who)

    def _shares_text(self, pair: Pair) -> bool:
        first, second = (set(self._columns[column]) for column in pair.columns)
        is_play = re.search("action|move|choice|obs|state|result|outcome", pair.stem)
        return not is_play and any(isinstance(name, str) for name in first & second)

    def _columns_of_winners(self) -> Iterator[Pair]:
        """Two columns of any name, between which the winner is nearly always found."""
        for winner in called(_RESULTS[0], self._columns):
            counts = Counter(
                column
                for column in self._columns
                if column != winner
                for own, won in self._sample.rows_with(column, winner)
                if own == won
            )
            best = [column for column, _ in counts.most_common(2)]
            if len(best) == 2:
                first, second = (column for column in self._columns if column in best)
                yield Pair((first, second), FIRST_AND_SECOND, "")

    def _result(self, names: Pair) -> _Result | None:
        scores = self._scores(names)
        if names.sides == WINNER_AND_LOSER:
            return self._given_winner(scores)
        stated = self._two_outcomes(names) or self._stated(names, scores)
        if stated and scores and self._may_fill_gaps(scores, stated):
            for own, score in zip(stated.fields, scores.fields, strict=True):
                own |= score
            stated.columns += scores.columns
        return stated or scores

    def _pairs_beside(self, names: Pair) -> list[Pair]:
        """Those with the same words for the sides, and lists of two, which go by their order."""
        return [
            pair
            for pair in self._pairs
            if pair != names and (pair.sides == names.sides or pair.columns[0].endswith(".0"))
        ]

    def _scores(self, names: Pair) -> _Result | None:
        for stem in _SCORES:
            for pair in self._pairs_beside(names):
                is_scores = all(are_numbers(self._columns[column]) for column in pair.columns)
                if is_scores and re.fullmatch(stem, pair.stem):
                    first, second = pair.columns
                    fields = {"score": first}, {"score": second}
                    return _Result("the one with the higher score", fields, [first, second])
        return None

    def _given_winner(self, scores: _Result | None) -> _Result:
        rows = self._sample.rows_with(*scores.columns) if scores else []
        rows = [row for row in rows if are_numbers(row)]
        has_draws = any(won == lost != 0 for won, lost in rows)  # 0-0 alone is a walkover
        if scores and has_draws and all(won >= lost for won, lost in rows):
            return scores
        if mark := naming.draw_mark(self._columns):
            column, value = mark
            draws = {"from": column, "values": {value: "draw"}}
            won, lost = ({"outcome": draws | {"default": own}} for own in ("win", "loss"))
            return _Result("the first, unless it was a draw", (won, lost), [column])
        return _Result("the first", ({"outcome": {"value": "win"}}, {"outcome": {"value": "loss"}}))

    def _two_outcomes(self, names: Pair) -> _Result | None:
        """Each side has a word of its own. One that stands against a win is a loss."""
        for pair in self._pairs_beside(names):
            if not re.fullmatch(_SCORES[1], pair.stem):
                continue
            rows = [tuple(map(value_key, row)) for row in self._sample.rows_with(*pair.columns)]
            words = {}
            for own, other in [*rows, *(row[::-1] for row in rows)]:
                against = OUTCOME_OF_WORD.get(other)
                words[own] = OUTCOME_OF_WORD.get(own) or (OPPOSITE[against] if against else "draw")
            if "win" in words.values() and len(words) <= _MOST_WORDS:
                first, second = ({"outcome": {"from": c, "values": words}} for c in pair.columns)
                return _Result("each side's own result", (first, second), [*pair.columns])
        return None

    def _stated(self, names: Pair, scores: _Result | None) -> _Result | None:
        """From one column that says who won. Scores are surer than a code that agrees."""
        paired = {c for pair in self._pairs_beside(names) for c in pair.columns if scores}
        for pattern in _RESULTS:
            for column in called(pattern, self._columns):
                if column in paired or column in names.columns:
                    continue
                result = self._by_name(column, names)
                if not result and not (scores and self._only_repeats(column, scores)):
                    result = self._by_words(column, names)
                if result:
                    return result
        return None

    def _only_repeats(self, column: str, scores: _Result) -> bool:
        return are_numbers(self._columns[column]) and self._agrees(column, scores)

    def _may_fill_gaps(self, scores: _Result, stated: _Result) -> bool:
        """Whether the scores may decide the rows that state no winner, which may be draws."""
        column = stated.columns[0]
        if are_numbers(self._columns[column]) and "outcome" in stated.fields[0]:
            return False
        gaps = [row for row in self._sample.rows if column not in row]
        first, second = scores.columns
        are_draws = bool(gaps) and all(row.get(first) == row.get(second) for row in gaps)
        return are_draws or self._agrees(column, scores, stated.columns[1:])

    def _agrees(self, column: str, scores: _Result, sides: Sequence[str] = ()) -> bool:
        """Whether a result follows from who scored more, as it may not from kills or past wins.

        Where the result is a winner's name, `sides` are the two columns in which that is found.
        """
        # For each thing that the result says, how often the first side scored more and less.
        leads: defaultdict[str, Counter[bool]] = defaultdict(Counter)
        for *said, own, other in self._sample.rows_with(column, *sides, *scores.columns):
            result, *names = map(value_key, said)
            meaning = f"side {names.index(result)}" if result in names else result
            if are_numbers([own, other]) and own != other:
                leads[meaning][own > other] += 1
        agreeing = sum(max(each.values()) for each in leads.values())
        marks_draws = len(leads) == 1
        return marks_draws or agreeing >= NEARLY_ALL * sum(each.total() for each in leads.values())

    def _by_name(self, column: str, names: Pair) -> _Result | None:
        for pair in (names, *self._pairs_beside(names)):
            rows = [
                list(map(value_key, row)) for row in self._sample.rows_with(column, *pair.columns)
            ]
            others = [winner for winner, *sides in rows if winner not in sides]
            if not rows or sum(not is_draw(each) for each in others) > 0.2 * len(rows):
                continue
            if len(others) == len(rows) or (pair != names and not self._has_two_names(pair)):
                continue
            draws = {each: "draw" for each in others if is_draw(each) and each not in DRAWS}
            winner = {"from": column, "values": draws} if draws else column
            first, second = (
                {"winner": winner} | ({} if pair == names else {"player": own})
                for own in pair.columns
            )
            return _Result("by the winner's name", (first, second), [column, *pair.columns])
        return None

    def _by_words(self, column: str, names: Pair) -> _Result | None:
        sampled = list(map(value_key, self._columns[column]))
        known = outcomes_of_first(column, set(sampled), names)
        if sum(word in known for word in sampled) < 0.8 * len(sampled):
            return None
        words = self._sample.all_values(column)
        outcomes = outcomes_of_first(column, words, names)
        if len(outcomes) > _MOST_WORDS or set(outcomes.values()) == {"draw"}:
            return None
        opposite = {word: OPPOSITE[outcome] for word, outcome in outcomes.items()}
        first, second = ({"outcome": {"from": column, "values": v}} for v in (outcomes, opposite))
        reason = f"guessed from the values of {column!r}"
        if are_numbers(self._columns[column]):
            reason += ". Check which side each number stands for"
        elif names.is_turned and any(word[:1].isdigit() for word in outcomes):
            reason += ". Check whose score comes first"
        if unknown := [word for word in words if word not in outcomes]:
            reason += f". No outcome for {list_names(unknown[:8])}"
        return _Result(reason, (first, second), [column])

    def _guesses(self, names: Pair, result: _Result) -> Guesses:
        guesses = Guesses()
        when = {"when": played} if (played := rows_of_matches.played(self._sample)) else {}
        for column, words, own in zip(names.columns, names.sides, result.fields, strict=True):
            # To be the winner is no seat: as a role, it would explain every result away.
            role = {} if names.sides == WINNER_AND_LOSER else {"role": {"value": words[0]}}
            guesses.mappings.append(when | {"fields": {"agent": column, **role, **own}})
        guesses.notes.append(f"Each row is a match of two sides. Who won: {result.reason}.")
        used = {*names.columns, *result.columns, *played}
        free = {column: values for column, values in self._columns.items() if column not in used}
        if not self._are_steps:
            rows_of_matches.guess_repeats(
                self._sample, guesses, names.columns, result.columns, free
            )
        self._guess_shared(guesses, free)
        named = {*guesses.fields, *guesses.mappings[0]["fields"]}
        ours = {plain_column(name): name for name in STEP_FIELDS if name not in named}
        for column in self._sample.columns:
            name = ours.get(plain_column(column))
            if name and not (name in _KEPT_FIELDS and self._means_the_same(name, column)):
                guesses.add(name, None, "left out: the column of this name holds something else")
            elif name:
                free.pop(column, None)
        guesses.unused = list(free)
        return guesses

    def _means_the_same(self, name: str, column: str) -> bool:
        """Our `game` is the kind of game, and not a name or a number for each."""
        values = self._sample.columns[column]
        is_kind = not are_numbers(values) and len(set(map(str, values))) <= max(len(values) / 2, 1)
        return fits(name, values) and (name != "game" or is_kind)

    def _guess_shared(self, guesses: Guesses, free: dict[str, list[Any]]) -> None:
        """Take from `free` what holds for both sides."""
        ids = called(
            "(match|game|battle|episode)(id)?" if self._are_steps else "(match|game|battle)id", free
        )
        if ids and (self._are_steps or len(set(free[ids[0]])) == self._sample.size):
            guesses.add("match_id", ids[0], "guessed from its name")
            del free[ids[0]]
        if time := naming.guess_time(free, needs_dates=True):
            guesses.add("timestamp", time, "guessed from its name")
            del free[time["from"] if isinstance(time, dict) else time]
        elif dates := called("[a-z]*date", free):
            guesses.notes.append(
                f"{dates[0]!r} is not read, as its dates are not like 2026-03-01. If the rows are "
                "in the order of play, pass --in-order."
            )
        if labels := naming.guess_labels(free):
            guesses.add("labels", labels, "guessed: conditions that --by can slice by")
            for column in labels.values():
                del free[column]
