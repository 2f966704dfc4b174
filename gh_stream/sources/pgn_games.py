"""Split PGN text into games: their tags, main line and comments. No move is checked."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

MAX_PLIES = 20_000  # the rules of chess allow under 18,000
_COMMENT_CHARS = 2_000  # of one move's comments, past which no more are kept

_NEXT_TAG = re.compile(r'^[ \t]*\[\w+[ \t]+"', re.MULTILINE)
# A comment or a tag also ends at the next tag, since a writer that is killed leaves its last open.
_TOKEN = re.compile(
    r"""
      \{(?P<comment>[^}\[]*+(?:\[(?!\w+[ \t]+")[^}\[]*+)*+)\}?
    | (?<![\w/-])(?P<result>(?:1[-–]0|0[-–]1|1/2(?:[-–]1/2)?|½[-–]½|0\.5-0\.5)(?![\w/-])|\*)
    | (?P<move>[A-Z]?(?:[a-l]?\d?[x@-]?)[a-l]\d{1,2}(?:=?[A-Zqrbn](?!\d))?[+\#]?
        | [Oo0]-[Oo0](?:-[Oo0])?[+\#]? | (?<!\S)(?:--|Z0)(?!\S))
    | \[[ \t]*(?P<name>\w+)[ \t]*"(?P<tag>(?:[^\n\[]|\[(?![ \t]*\w+[ \t]*"(?![ \t]*\])))*?)"[ \t]*\]
    | (?P<open>\() | (?P<close>\))
    | ;(?P<rest_of_line>[^\n]*) | ^%[^\n]*
    """,
    re.VERBOSE | re.MULTILINE,
)


@dataclass
class PgnGame:
    line: int
    tags: dict[str, str] = field(default_factory=dict)  # by lower-case name
    moves: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)  # one for each move
    result: str | None = None  # as it stands after the moves
    is_last: bool = False


def pgn_games(blocks: Iterable[str]) -> Iterator[PgnGame]:
    """The games in runs of whole lines. Variations, and moves past the limit, are left out.

    >>> (game,) = pgn_games(['[White "a"]\\n1. e4 {good} (1. d4 d5) 1... e5!? $1 1-0'])
    >>> game.tags, game.moves, game.comments, game.result
    ({'white': 'a'}, ['e4', 'e5'], ['good', ''], '1-0')
    """
    game, line, depth = PgnGame(1), 1, 0
    for text in _texts(blocks):
        counted = 0
        for token in _tokens(text, lambda: len(game.moves) > MAX_PLIES):  # noqa: B023
            kind = token.lastgroup
            if kind == "tag":
                name = token["name"].lower()
                if game.moves or game.result or name in game.tags or not game.tags:
                    if game.tags or (game.moves and game.result):
                        yield game
                    line += text.count("\n", counted, token.start())
                    game, depth, counted = PgnGame(line), 0, token.start()
                game.tags[name] = re.sub(r'\\(["\\])', r"\1", token["tag"]).strip()
            elif kind in ("open", "close"):
                depth = max(depth + (1 if kind == "open" else -1), 0)
            elif depth or kind is None:
                continue
            elif kind == "move":
                if game.result:  # moves that have no tags of their own
                    if game.tags or game.moves:
                        yield game
                    line += text.count("\n", counted, token.start())
                    game, counted = PgnGame(line), token.start()
                game.moves.append(token[kind])
                game.comments.append("")
            elif kind == "result":
                game.result = game.result or token[kind]
            elif game.comments and len(game.comments[-1]) < _COMMENT_CHARS:
                game.comments[-1] = f"{game.comments[-1]} {token[kind][:_COMMENT_CHARS]}".strip()
        line += text.count("\n", counted)
    if game.tags or (game.moves and game.result):
        game.is_last = True
        yield game


def _tokens(text: str, is_too_long: Callable[[], bool]) -> Iterator[re.Match[str]]:
    """Once a game is too long, they go on at the next tag."""
    at = 0
    while True:
        if is_too_long():
            tag = _NEXT_TAG.search(text, at)
            at = tag.start() if tag else len(text)
        if not (token := _TOKEN.search(text, at)):
            return
        yield token
        at = token.end()


def _texts(blocks: Iterable[str]) -> Iterator[str]:
    """Cut after a tag where there is one, so that no comment is cut in two."""
    rest = ""
    for block in blocks:
        text = rest + block
        end = text.rfind('"]\n') + 3 if '"]\n' in text else len(text)
        yield text[:end]
        rest = text[end:]
    yield rest
