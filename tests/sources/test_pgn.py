"""Chess games, as tournament managers and sites write them."""

import json
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from gh_stream.errors import GhStreamError
from gh_stream.records.columns import action_code
from gh_stream.sources import files
from gh_stream.sources.pgn_times import start_of
from tests.support.files import read
from tests.support.services import public_data

MOVES = "1. e4 {+0.30/9 0.5s} e5 {-0.25/8 1.5s} 2. Nf3 {+M3/20 2.0s} Nc6 {-M2/9 0.25s}"


def game(moves=MOVES, result="1-0", end=None, **tags):
    tags = {"Event": "test", "White": "a", "Black": "b", "Result": result} | tags
    lines = "".join(f'[{name} "{value}"]\n' for name, value in tags.items())
    return f"{lines}\n{moves} {result if end is None else end}\n\n"


@pytest.fixture
def games(tmp_path):
    def games(*texts):
        (tmp_path / "games.pgn").write_text("".join(texts))
        return read(tmp_path, source="pgn")

    return games


def test_each_player_has_its_moves_leads_and_thinking_times(games):
    white, black = by_role(games(game(ECO="C44")))
    assert (white.key.game, white.key.agent, white.labels[:2]) == ("chess", "a", ("b", "white"))
    assert (white.outcome, white.ids, white["lead"]) == ("win", [1, 2], [0.3, 100])
    assert (black.outcome, black["lead"]) == ("loss", [-0.25, -100])
    assert (white["timestamp"], black["timestamp"]) == ([0.5, 2.5], [1.5, 1.75])
    assert white["action"] == [action_code("e4"), action_code("Nf3")]
    assert white.frames[0].labels == {"event": "test", "eco": "C44"}
    assert white.frames[0].origin.endswith("games.pgn line 1")


@pytest.mark.parametrize(
    ("tags", "count"),
    [
        ({"GameId": "x"}, 1),
        ({"Date": "2026.03.01", "Time": "04:59:00"}, 1),
        ({"Date": "2026.03.01"}, 2),
    ],
)
def test_a_game_that_is_in_two_exports_counts_once(games, tags, count):
    log = games(game(**tags), game("1. e4 e5 2. Nf3 Nc6", **tags), game("1. d4 d5", **tags))
    assert len(log.episodes) == 2 * (count + 1)


@pytest.mark.parametrize(
    ("written", "place"),
    [
        ("2024-10-27T01:30:00.250 CEST", "Europe/Berlin"),
        ("2024-10-27T03:30:00.250 CET", "Europe/Berlin"),
        ("2024-08-21T22:26:11.364 PDT", "America/Los_Angeles"),
        ("2024-08-21T22:26:11.364 -03", "America/Sao_Paulo"),
        ("2024-08-21T22:26:11.364 GMT+0530", "Asia/Kolkata"),
    ],
)
def test_a_time_is_read_in_its_zone(written, place):
    expected = datetime.fromisoformat(written.split()[0]).replace(tzinfo=ZoneInfo(place))
    assert start_of({"gamestarttime": written}) == (expected.timestamp(), "")


def test_a_zone_with_several_meanings_is_named(games):
    (warning,) = games(game(GameStartTime="2024-01-01T12:00:00 CST")).warnings
    assert "CST" in warning


def by_role(log):
    return sorted(log.episodes, key=lambda episode: episode.labels[1], reverse=True)


@pytest.mark.parametrize(
    ("comments", "tags", "leads", "clock"),
    [
        (["-0.50/3, 1s", "+1.00/3 2s, tl=9.5s, n=5", "0.75/3 250ms"], {}, [-0.5, 0.75], [1, 1.25]),
        (["book", "book", "1.5s, Draw 1/2-1/2"], {}, [None, None], [0, 1.5]),
        (["d=9, mt=500, wv=0.10", "wv=0.20", "mt=1000, wv=-M5"], {}, [0.1, -100], [0.5, 1.5]),
        (
            ["[%eval 0.1] [%clk 0:03:00]", "[%eval #-2]", "[%clk 0:02:55]"],
            {"TimeControl": "180+2"},
            [None, -100],
            [0, 7],
        ),
        (["[%clk 0:01:30]", "", "[%clk 0:01:25]"], {"TimeControl": "180+2"}, [None] * 2, [0, 5]),
        (["[%clk 0:03:00]", "[%eval 35,20]", "[%clk 0:02:55]"], {}, [None, 0.35], [None] * 2),
    ],
    ids=["engines", "book", "TCEC", "Lichess", "berserk", "no time control"],
)
def test_comments(games, comments, tags, leads, clock):
    moves = "1. e4 {{{}}} 1... e5 {{ {} }} 2. d4 {{{}}}".format(*comments)
    white, _ = by_role(games(game(moves, **tags)))
    assert (white["lead"], white["timestamp"]) == (leads, clock)


def test_black_may_move_first_and_sees_whites_evaluation_turned_round(games):
    moves = "7... a6 {[%eval 1.5]} 8. a3 {[%eval 2.0]} b6"
    white, black = by_role(games(game(moves, FEN="8/8 b - - 0 7")))
    assert (white["lead"], black["lead"]) == ([1.5], [None, -2])


def test_only_the_main_line_counts(games):
    moves = "1.e4!? $1 (1.d4 {a ) in 0-1} (1.c4) d5) e5 ; Nf6 1-0\n%a6\n2.0-0-0+ exd8=Q# 3.O-O"
    white, black = by_role(games("My games of 2024\n\n", game(moves, "½-½", White='a \\"x\\"')))
    assert white["action"] == [action_code(move) for move in ("e4", "0-0-0+", "O-O")]
    assert black["action"] == [action_code("e5"), action_code("exd8=Q#")]
    assert (white.key.agent, white.outcome) == ('a "x"', "draw")


def pairs(log):
    by_seed = {}
    for episode in log.episodes:
        if episode.labels[1] == "white":
            by_seed.setdefault(episode.labels[2], []).append(int(episode.key.match_id))
    return sorted(map(sorted, by_seed.values()))


def test_games_share_a_seed_by_their_opening_or_else_in_pairs_by_round(games):
    def played(round_, white, opening):
        return game(White=white, Black="b" if white == "a" else "a", Round=round_, FEN=opening)

    one = [
        played(1, "a", "x w"),
        played(2, "b", "y w"),
        played(1, "b", "x w"),
        played(2, "a", "y w"),
    ]
    assert pairs(games(*one, *one)) == [[1, 3, 5, 7], [2, 4, 6, 8]]
    rounds = [game(Round=1), game(Round=2), game(Round=1, White="b", Black="a"), game(Round=1)]
    assert pairs(games(*rounds)) == [[1, 3], [2], [4]]
    one_a_round = [played(1, "a", "x w"), played(2, "b", "x w"), played(3, "a", "x w")]
    assert pairs(games(*one_a_round)) == [[1, 2, 3]]
    books = [game("1. e4 {book}", Round=1), game("1. d4 {book}", Round=1, White="b", Black="a")]
    assert pairs(games(*books)) == [[1], [2]]
    assert {episode.labels[2] for episode in games(game(Round="-")).episodes} == {""}


def test_unfinished_games_and_forfeits_are_named(games):
    killed = game("1. e4 {+0.3", end="", PlyCount=60).rstrip()
    on_time = game("1. e4", Termination="time forfeit")
    log = games(game(result="*"), killed, on_time, game(end=""), game(end=""))
    ends = {int(e.key.match_id): (e.end, e.outcome) for e in log.episodes if e.key.agent == "b"}
    lost, abandoned = ("terminated", "loss"), ("abandoned", None)
    assert ends == {1: abandoned, 2: abandoned, 3: lost, 4: lost, 5: abandoned}
    assert "3 of 5 games are unfinished" in " ".join(log.warnings)
    assert "b, time forfeit (1)" in " ".join(log.warnings)


def test_a_bad_game_costs_itself(games):
    log = games(game(end="0-1"), game(result="2-0"), game(), "1. e4 e5 1-0\n", game())
    assert (len(log.episodes), log.rejected_at) == (4, [1, 8, 22])
    with pytest.raises(GhStreamError, match="no PGN game"):
        games("step,reward\n1,2\n")


def test_results_alone_and_an_engine_against_itself(games):
    log = games(game("", Black="a"))
    assert sorted((e.outcome, e.steps) for e in log.episodes) == [("loss", []), ("win", [])]


def test_blocks_may_end_anywhere(games, monkeypatch):
    text = game(MOVES.replace(" 0.5s", "\n0.5s")) * 3
    whole = games(text)
    monkeypatch.setattr(files, "_BLOCK_BYTES", 100)
    assert games(text) == whole


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "agents", "elo", "error"),
    [
        ("nodes", ["nodes-1100", "nodes-1000"], 49.85, 30.62),
        ("lapse", ["lapse", "base"], -158.72, 26.49),
    ],
)
def test_elo_is_fastchesss(name, agents, elo, error):
    path = public_data("chess") / f"{name}.pgn.gz"
    arguments = ["compare", *agents, str(path), "--source", "pgn", "--format", "json"]
    found = json.loads(CliRunner().invoke(main, arguments).stdout)["games"][0]["elo"]
    assert found["difference"] == pytest.approx(elo, abs=0.01)
    assert (found["ci"][1] - found["ci"][0]) / 2 == pytest.approx(error, rel=0.1)


@pytest.mark.slow
def test_pairs_are_fastchesss():
    halves = Counter()
    for episode in read(public_data("chess") / "nodes.pgn.gz", source="pgn").episodes:
        if episode.key.agent == "nodes-1100":
            halves[episode.labels[2]] += ("loss", "draw", "win").index(episode.outcome)
    assert [Counter(halves.values())[n] for n in range(5)] == [22, 20, 85, 25, 48]


@pytest.mark.parametrize("rounds", ["1.1 2.1 3.1 4.1", "1.1 1.2 1.3 1.4", "1.1 1.2 2.1 2.2"])
def test_dotted_rounds_pair_a_game_with_its_return_game(games, rounds):
    seats = [{}, {"White": "b", "Black": "a"}] * 2
    played = [game(Round=r, **seat) for r, seat in zip(rounds.split(), seats, strict=True)]
    assert pairs(games(*played)) == [[1, 2], [3, 4]]


def test_chess_coms_endings_name_no_player(games):
    endings = ["A won on time", "a won by resignation", "a won - game abandoned"]
    log = games(*(game(Termination=ending) for ending in endings))
    labels = {episode.frames[0].labels["ending"] for episode in log.episodes}
    assert labels == {"time forfeit", "resignation", "abandoned"}
    assert "b, time forfeit (1); b, abandoned (1)" in log.said


def test_unnamed_players_are_not_one_agent(games, tmp_path):
    log = games(game(Black="?"), game(White="NN"), game(White="?", Black="?"))
    assert sorted((e.key.agent, e.outcome) for e in log.episodes) == [
        *(("a", "win"), ("b", "loss"), ("unnamed black", "loss"), ("unnamed white", "win"))
    ]
    games(game(Black="?"))
    assert {e.key.agent for e in read(tmp_path, source="pgn", agent="me").episodes} == {"a", "me"}


def test_games_that_are_lost_make_a_caution_however_many_moves_the_others_have(games):
    log = games(game(result="2-0"), *[game("e4 e5 " * 100)] * 9)
    assert "Caution: 1 of 10 games can't be read" in log.said


@pytest.mark.parametrize(
    ("odd", "reasons"),
    [
        ('[Event "x ' * 20_000 + "\n", []),
        (game("1. e4 " + "{a comment} " * 200_000), []),
        (game("Nf3 Nf6 Ng1 Ng8\n" * 500_000), ["the game is over the limit of 20,000 moves"]),
    ],
    ids=["unclosed tags", "comments", "an endless game"],
)
def test_endless_things_cost_only_their_own_game(games, odd, reasons):
    log = games(odd, game(White="Team [c]"))
    assert [rejection.reason[:42] for rejection in log.rejections] == reasons
    assert [len(e.ids) for e in log.episodes if e.key.agent == "Team [c]"] == [2]


def test_both_names_of_chess960_are_one_game(games):
    log = games(game(Variant="Chess960"), game(Variant="fischerandom"))
    assert {each.key.game for each in log.episodes} == {"chess960"}


def test_time_odds_are_named_and_each_player_has_its_opponents_rating(games):
    odds = {"WhiteTimeControl": "20+0.2", "BlackTimeControl": "10+0.1"}
    log = games(game(WhiteElo=1500, BlackElo=2200, **odds))
    assert "a 20+0.2 against b 10+0.1 (1)" in log.said
    assert [each.frames[0].labels["opponent_elo"] for each in by_role(log)] == ["2200", "1500"]


def test_a_book_that_wraps_around_adds_no_evidence_without_its_comments(tmp_path):
    """`a` wins six of ten openings from both seats, 30 times over. One game was interrupted."""
    texts = []
    for number in range(600):
        opening, a_is_white = number // 2 % 10, number % 2 == 0
        moves = " ".join(f"{n}. {'ab'[opening // 5]}{opening % 5 + 1} Nf6" for n in range(1, 16))
        names = {"White": "a", "Black": "b"} if a_is_white else {"White": "b", "Black": "a"}
        result = "1-0" if (opening < 6) == a_is_white else "0-1"
        texts.append(game(moves, "*" if number == 599 else result, Round=number // 2 + 1, **names))
    (path := tmp_path / "games.pgn").write_text("".join(texts))
    done = CliRunner().invoke(main, ["gate", "a", "b", str(path), "--source", "pgn"])
    assert (done.exit_code, "579 games repeat" in done.output) == (3, True), done.output
