"""Propose mappings for a log of mixed events: who plays, how it ends, and what happens between."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gh_stream.config.fields import FieldsConfig
from gh_stream.records.results_of_sides import DRAWS
from gh_stream.records.spelling import value_key
from gh_stream.records.step import STEP_FIELDS
from gh_stream.sources.column_names import plain_column
from gh_stream.sources.guessing import OUTCOME_OF_WORD, Guesses, fits
from gh_stream.sources.proposal import naming
from gh_stream.sources.proposal.event_kinds import Kind, Scope, find_kinds
from gh_stream.sources.proposal.naming import are_names, are_numbers, called, first_called, plain
from gh_stream.sources.proposal.sampling import Sample

# Patterns of names. Where there are several, the likeliest comes first.
_PLAYER = (
    "(player|account|user|participant|member|character|entity|steam|profile)(id|uuid|guid|name)",
    "player|account|user|participant|uid|pid|puuid|who",
    "id|key|item|slot|seat|(player|user|nick)?name|nick|handle",
)
_AGENT = (
    "(bot|agent|ai|model|policy|brain)(name|version|ver|build|variant|model|policy|tag)+",
    "bot|agent|ai|model|policy|brain|checkpoint|controller|controlledby|driver",
    "(bot|agent|ai|model|policy)(id|type)|build|version|variant",
)
_PLAYER_LISTS = (
    "player|roster|member|participant|seat|slot|lineup|bot|human|people|agent|user|entr|compet|"
    "driver|racer|fighter|character|result|standing"
)
_TEAM = ("team(id|name)?", "(side|faction|squad|alliance|crew)(id|name)?")
_WINNER = "(winner|winning|victor|wonby)(team|side|player|faction|squad)?(id|name)?"
_STANDINGS = {
    "rank": "(final|finish)?(rank|place|placement|position|standing)",
    "score": "(final|total|team)?(score|points|goals)",
}
_ACTOR = "killer|attacker|shooter|source|src|actor|instigator|scorer|by$|from"
_TARGET = "victim|target|killed$|dead|dst|to$"
_END = "end|finish|over|complete|result|summary|final|closed|conclu"
_START = "start|begin|creat|join|spawn|roster|lineup|connect"
_KILL = "kill|frag|elim|death|died|slain|takedown"
_ROUTINE = (
    f"{_START}|(round|match|game)({_END})|"
    "leave|left|quit|log(in|out|on)|heartbeat|ping$|position|tick|chat|purchase"
)
_GOOD = "kill|assist|goal|capture|score|objective|revive"
_LONGEST_EXAMPLE = 400
_MOST_FLAGS = 12
_USUALLY = 0.8


class _Roster(NamedTuple):
    scope: Scope
    fields: FieldsConfig
    players: set[tuple[str, str]]  # with their matches
    is_once: bool  # whether a player has one row in a match


def guess_mixed_events(sample: Sample) -> Guesses | None:
    """None if the records are all of one kind."""
    found = find_kinds(sample)
    return _Events(sample, *found).guess() if found else None


class _Events:
    def __init__(self, sample: Sample, kind_path: str, kinds: list[Kind]) -> None:
        self._sample, self._kind_path, self._kinds = sample, kind_path, kinds
        self._scopes = [scope for kind in kinds if kind.match_id for scope in kind.scopes]
        self._rosters = _find_rosters(self._scopes, kind_path)
        self._players = {player for roster in self._rosters for player in roster.players}
        self._mapped: list[tuple[Scope, FieldsConfig]] = []
        self._guesses = Guesses()

    def guess(self) -> Guesses:
        if self._rosters:
            self._map_rosters()
            self._map_result()
            self._map_flags()
            self._write_mappings()
        else:
            self._guesses.notes.append(
                "No kind was found that names both a match and its players. Write a mapping for "
                "each kind that matters, as in `{when: {KEY: KIND}, fields: {match_id: PATH, "
                "player: PATH, agent: PATH}}`."
            )
        self._guesses.kinds = [self._describe(kind) for kind in self._kinds]
        return self._guesses

    def _describe(self, kind: Kind) -> str:
        is_mapped = any(scope.kind is kind for scope, _ in self._mapped)
        example = json.dumps(kind.example, default=str, ensure_ascii=False)
        if len(example) > _LONGEST_EXAMPLE:
            example = example[:_LONGEST_EXAMPLE] + "..."
        return f"{kind.name} ({kind.count:,}{'' if is_mapped else ', not mapped'}): {example}"

    def _map_rosters(self) -> None:
        main, *others = self._rosters
        starts = [k for k in self._kinds if k.match_id and re.search(_START, plain(k.name))]
        for kind in (*starts, main.scope.kind):
            if labels := naming.guess_labels(kind.columns):
                self._mapped.append((kind.scopes[0], {"labels": labels}))
                break
        has_bots = "agent" in main.fields
        if not has_bots:
            self._guesses.notes.append(
                "Nothing seems to say which bot a player is, so each player is an agent. If they "
                "are many, write `agent: {from: PATH, default: human}`."
            )
        self._mapped.append((main.scope, {"agent": main.fields["player"]} | main.fields))
        for other in others:  # people may be listed apart from bots, or teams apart from both
            if other.players.isdisjoint(main.players):
                agent = {"value": "human"} if has_bots else other.fields["player"]
                self._mapped.append((other.scope, {"agent": agent} | other.fields))
            elif "team" in other.fields and "team" not in main.fields:
                self._mapped.append((other.scope, other.fields))

    def _player_paths(self, scope: Scope) -> list[str]:
        """The paths whose values are players of the same match."""
        players, paths = self._players, []
        matches = {match for match, _ in players}
        for path, values in scope.own.items():
            name = plain(path)
            is_named = called("|".join(_PLAYER), [path]) or re.search(f"{_ACTOR}|{_TARGET}", name)
            if not are_names(values) or (are_numbers(values) and not is_named):
                continue
            pairs = [pair for pair in scope.in_matches(path) if pair[0] in matches]
            is_players = sum(pair in players for pair in pairs) > len(pairs) / 2
            if is_players and path != scope.kind.match_id and not called(_WINNER, [path]):
                paths.append(path)
        return paths

    def _map_result(self) -> None:
        """From a kind that comes once for a player, and so not from the end of each round."""
        found = []
        for scope in self._scopes:
            is_end = bool(re.search(_END, plain(scope.kind.name)))
            players, team = self._player_paths(scope), _team(scope)
            whose = {"player": players[0]} if players else {"team": team} if team else {}
            for place, fields in enumerate(_results(scope, whose, is_end)):
                if fields and _comes_once(scope, fields.get("player") or fields.get("team")):
                    is_partial = "player" in fields and not self._covers_all(scope, players[0])
                    is_last_resort = "terminated" in fields
                    found.append(((not is_end, is_last_resort, is_partial, place), scope, fields))
        if not found:
            self._guesses.notes.append(
                "No kind seems to end a match. Map `outcome`, `winner`, `score` or `rank` from the "
                "one that does, or `terminated: {value: true}`."
            )
            return
        _, scope, fields = min(found, key=lambda each: each[0])
        has_teams = any("team" in own for _, own in self._mapped)
        if "player" in fields and not has_teams and (team := _team(scope)):
            fields = fields | {"team": team}
        if "winner" in fields and _may_lack_a_winner(scope):
            fields = fields | {"terminated": {"value": True}}
        self._mapped.append((scope, fields))

    def _covers_all(self, scope: Scope, path: str) -> bool:
        """Whether these rows name most players of their matches, as a duel's end does not."""
        named = set(scope.in_matches(path))
        matches = {match for match, _ in named}
        return len(named) >= _USUALLY * sum(match in matches for match, _ in self._players)

    def _map_flags(self) -> None:
        done = {scope.kind for scope, _ in self._mapped}
        rates = self._guesses.event_rates
        # Kills come first, so that their own victims are the deaths.
        for scope in sorted(self._scopes, key=lambda each: "kill" not in plain(each.kind.name)):
            if scope.kind in done or re.search(_ROUTINE, plain(scope.kind.name)):
                continue
            for path, flag in _flags(scope, self._player_paths(scope)):
                if flag in rates or len(rates) == _MOST_FLAGS:
                    continue
                is_good = re.search(_GOOD, flag) and not re.search(f"own|team|{_TARGET}", flag)
                rates[flag] = "lower" if flag == "death" else "higher" if is_good else None
                self._mapped.append((scope, {"player": path, "event_flag": {"value": flag}}))

    def _write_mappings(self) -> None:
        """What is the same for every kind that is mapped goes in the top-level `fields`."""
        guesses = self._guesses
        headers = [self._header(scope.kind) for scope, _ in self._mapped]
        for name, origin in headers[0].items():
            if all(header.get(name) == origin for header in headers):
                guesses.add(name, origin, "guessed from its name")
        for (scope, fields), header in zip(self._mapped, headers, strict=True):
            mapping: dict[str, Any] = {"when": {self._kind_path: scope.kind.name}}
            if scope.each:
                mapping["each"] = scope.each[0] if len(scope.each) == 1 else list(scope.each)
            own = {name: origin for name, origin in header.items() if name not in guesses.fields}
            guesses.mappings.append(mapping | {"fields": own | fields})
            if fields.keys() & {"winner", "outcome"}:
                guesses.mappings += _with_draws(scope, guesses.mappings.pop())
        if not any("timestamp" in header for header in headers):
            guesses.event_rates.clear()
            guesses.notes.append("No time was found. With `timestamp`, flags can have rates.")
        self._leave_out_our_names()

    def _header(self, kind: Kind) -> FieldsConfig:
        header = {"match_id": kind.match_id}
        if time := naming.guess_time(kind.columns, False, self._sample.columns):
            header["timestamp"] = time
        ids = called("(event|message|msg)?(id|uuid|guid)|eid", kind.columns)
        for path in ids:
            is_own = "." not in path or re.search("event|message|msg|meta|header", plain(path))
            if is_own and path != kind.match_id and self._names_events(path):
                return header | {"event_id": path}
        return header

    def _names_events(self, path: str) -> bool:
        """Whether records that share this id are of one kind, and few do."""
        rows = self._sample.rows_with(path, self._kind_path)
        ids = {event_id for event_id, _ in rows}
        return len(ids) == len(set(rows)) and len(ids) > len(rows) / 2

    def _leave_out_our_names(self) -> None:
        """A key such as `action` or `state` would else be read as ours."""
        guesses = self._guesses
        named = {*guesses.fields, *(name for each in guesses.mappings for name in each["fields"])}
        ours = {plain_column(name): name for name in STEP_FIELDS if name not in named}
        for scope, _ in self._mapped:
            for path, values in scope.columns.items():
                name = ours.get(plain_column(path))
                is_game = name == "game" and path != scope.kind.match_id and not are_numbers(values)
                if name and not is_game:
                    guesses.add(name, None, "left out: a key of this name may hold something else")


def _find_rosters(scopes: list[Scope], kind_path: str) -> list[_Roster]:
    """First the rows that best tell who plays, and then any others that name players at a start."""

    def merit(roster: _Roster) -> tuple[bool, bool, bool, int]:
        is_early = not re.search(_END, plain(roster.scope.kind.name))
        return "agent" in roster.fields, roster.is_once, is_early, len(roster.players)

    found = filter(None, (_as_roster(scope, kind_path) for scope in scopes))
    rosters = sorted(found, key=merit, reverse=True)
    at_starts = (each for each in rosters[1:] if re.search(_START, plain(each.scope.kind.name)))
    return rosters[:1] + [each for each in at_starts if each.is_once]


def _as_roster(scope: Scope, kind_path: str) -> _Roster | None:
    names = [path for path, values in scope.own.items() if are_names(values)]
    names = [path for path in names if path not in (kind_path, scope.kind.match_id)]
    # A key as plain as `id` or `build` says who plays only in a list of players.
    is_listed = bool(scope.each) and re.search(_PLAYER_LISTS, plain(scope.each[-1]))
    agent = first_called(_AGENT if is_listed else _AGENT[:2], names)
    others = [path for path in names if path != agent]
    player = first_called(_PLAYER if is_listed else _PLAYER[:2], others) or agent
    if not player:
        return None
    fields = {"player": player, "team": _team(scope), "agent": _agent(scope, agent)}
    players = set(scope.in_matches(player))
    is_once = len(players) >= _USUALLY * len(scope.own[player])
    return _Roster(scope, {name: each for name, each in fields.items() if each}, players, is_once)


def _agent(scope: Scope, path: str | None) -> Any:
    """The origin of `agent`. Where only some players have one, the others are people."""
    if path:
        is_always = len(scope.own[path]) == len(scope.rows)
        return path if is_always else {"from": path, "default": "human"}
    for flag in called("(is)?(bot|ai|npc)", scope.own):
        return {"from": flag, "values": {True: "bot"}, "default": "human"}
    return None


def _comes_once(scope: Scope, whose: str | None) -> bool:
    """Whether a match has one of these rows, or one for each value at the path `whose`."""
    keys = {(row.get(scope.kind.match_id or ""), row.get(whose or "")) for row in scope.rows}
    return len(keys) >= _USUALLY * len(scope.rows)


def _team(scope: Scope) -> str | None:
    names = [path for path, values in scope.columns.items() if are_names(values)]
    return first_called(_TEAM, [path for path in names if not called(_WINNER, [path])])


def _results(scope: Scope, whose: FieldsConfig, is_end: bool) -> Iterator[FieldsConfig | None]:
    """What these rows have of each way to give a result, the surest way first."""
    own = scope.own
    outcome = _outcome(scope) if whose else None
    yield whose | {"outcome": outcome} if outcome else None

    winner = first_called([_WINNER], own)
    if winner and are_names(own[winner]):
        words = set(map(value_key, own[winner])) - set(DRAWS)
        draws = {word: "draw" for word in sorted(words) if len(word) > 1 and naming.is_draw(word)}
        yield {"winner": {"from": winner, "values": draws} if draws else winner}
    else:
        yield None

    for name, pattern in _STANDINGS.items():
        paths = [path for path in called(pattern, own) if fits(name, own[path])]
        yield whose | {name: paths[0]} if is_end and whose and paths else None
    is_last = is_end and not scope.each and not whose
    yield {"terminated": {"value": True}} if is_last else None


def _may_lack_a_winner(scope: Scope) -> bool:
    """Whether this is a kind that ends a match, and some of its records name no winner."""
    winners = scope.own[first_called([_WINNER], scope.own) or ""]
    return len(winners) < len(scope.rows) and bool(re.search(_END, plain(scope.kind.name)))


def _with_draws(scope: Scope, result: dict[str, Any]) -> list[dict[str, Any]]:
    """The mapping of the result, and one more where another key says that nobody won."""
    name = "winner" if "winner" in result["fields"] else "outcome"
    origin = result["fields"][name]
    read = origin["from"] if isinstance(origin, dict) else origin
    mark = naming.draw_mark({path: own for path, own in scope.columns.items() if path != read})
    if mark is None:
        return [result]
    path, value = mark
    drawn = {"when": result["when"] | {path: value}}
    drawn["fields"] = result["fields"] | {name: {"value": "draw"}}
    if value is True:
        result["when"][path] = [False, None]
    return [result, result | drawn]


def _outcome(scope: Scope) -> Any:
    for path in called("(match|game)?(outcome|result|status)", scope.own):
        words = sorted(set(map(value_key, scope.own[path])))
        # An enum's values often begin with its name, as RESULT_WIN does.
        meanings = {word: OUTCOME_OF_WORD.get(re.split("[_.]", word)[-1]) for word in words}
        values = {word: ours for word, ours in meanings.items() if ours}
        if values:
            is_ours = all(word == ours for word, ours in meanings.items())
            return path if is_ours else {"from": path, "values": values}
    for path in called("(is|has|did)?(won|win|winner|victory)", scope.own):
        if set(map(value_key, scope.own[path])) <= {"0", "1"}:
            return {"from": path, "values": {True: "win", False: "loss"}}
    return None


def _flags(scope: Scope, paths: list[str]) -> Iterator[tuple[str, str]]:
    """Each path that names a player, with the flag that the event raises for that player."""
    kind = re.sub(
        "^(log_|event_)?(player_)?|_event$", "", naming.snake_case(scope.kind.name.split(".")[-1])
    )
    parts = {path: plain(" ".join([*scope.each, *path.split(".")][-2:])) for path in paths}
    assists = [path for path in paths if "assist" in parts[path]]
    others = [path for path in paths if path not in assists]
    actor = next((path for path in others if re.search(_ACTOR, parts[path])), None)
    target = next((p for p in others if p != actor and re.search(_TARGET, parts[p])), None)
    unnamed = [path for path in others if path not in (actor, target)]
    is_kill = re.search(_KILL, kind) and not re.search("team|skill|streak|npc|monster|minion", kind)
    if is_kill and re.search("death|died|killed|eliminated", kind) and not target and unnamed:
        target = unnamed.pop(0)
    actor = actor or (unnamed.pop(0) if unnamed else None)
    target = target or (unnamed.pop(0) if unnamed else None)
    if actor:
        yield actor, "kill" if is_kill else kind
    if target:
        yield target, "death" if is_kill else f"{kind}_target"
    yield from ((path, "assist") for path in assists)
