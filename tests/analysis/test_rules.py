"""The seven rules of docs/statistics.md, each on logs whose right answer is known."""

import math
import random
from datetime import date, timedelta

import pytest
from scipy.stats import ttest_1samp

from tests.support.files import write_lines
from tests.support.logs import MONDAY, Commands, canary, duel, pgn_game, result
from tests.support.services import public_data

PGN = "--source", "pgn"


@pytest.fixture
def run(tmp_path):
    return Commands(tmp_path)


@pytest.fixture
def rng():
    return random.Random(11)


def kinds(found):
    return [doubt["kind"] for doubt in found["doubts"]]


def shuffled(rng, items):
    return rng.sample(items, len(items))


def test_crashes_count_and_are_named(run, rng):
    rows = [
        {"match_id": f"{agent}{n}", "agent": agent, "episode_return": rng.gauss(level, 1)}
        for n in range(600)
        for agent, level in (("A", 11), ("B", 10))
    ]
    for at in (10, 500):
        rows[at]["episode_return"] = -9000
    found = run.compare(rows)
    assert (found["verdict"], kinds(found)) == ("undecided", ["extreme_values"])
    assert found["row"]["agent_mean"] == pytest.approx(11 - 2 * 9011 / 600, abs=0.2)
    assert "match A5 " in found["doubts"][0]["text"] and "match A250 " in found["doubts"][0]["text"]
    assert run.report(rows)["leaderboards"][0]["places"][0]["agent"] == "B"


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize("wins_first", [True, False])
def test_a_log_sorted_by_outcome_is_no_change(run, rng, has_times, wins_first):
    scores = shuffled(rng, [1] * 300 + [0] * 700)
    rows = [result(n, "A", score, opponent="B") for n, score in enumerate(scores)]
    rows = [row | {"timestamp": MONDAY + row["match_id"]} if has_times else row for row in rows]
    rows.sort(key=lambda row: row["outcome"], reverse=wins_first)
    found, gate = run.compare(rows), run.gate(rows)
    assert (found["verdict"], found["units"], found["drops"]) == ("worse", [1000, 1000], [])
    assert (gate["decision"], gate["wins"], gate["losses"]) == ("reject", 300, 700)


def test_rows_are_in_order_of_play_if_the_user_says_so(run, rng):
    rows = [result(n, "A", rng.random() < (0.8 if n < 400 else 0.2)) for n in range(600)]
    assert run.report(rows)["drops"] == []
    assert run.report(rows, "--in-order")["drops"][0]["began_at_match"] == pytest.approx(401, abs=8)


def test_a_pgn_that_has_its_newest_game_first_goes_by_its_dates(run, rng, tmp_path):
    days = [f"{date(2023, 1, 1) + timedelta(n):%Y.%m.%d}" for n in range(600)]
    games = [
        pgn_game(n, rng.random() < (0.25 if n < 300 else 0.75), Date=days[n]) for n in range(600)
    ]
    (path := tmp_path / "games.pgn").write_text("".join(reversed(games)))
    found, gate = run.compare(path, *PGN), run.gate(path, *PGN)
    assert (found["verdict"], gate["decision"]) == ("better", "promote")
    assert found["units"][0] == gate["games"] == pytest.approx(300, abs=15)
    assert {drop["agent"] for drop in found["drops"]} == {"B"}


def test_a_shared_patch_is_a_shift_and_no_verdict(run, rng):
    rows = canary(rng, 6000, lambda agent, n: 0.6 if n < 4500 else 0.4)
    found = run.compare(rows)
    assert (found["verdict"] in ("undecided", "equivalent"), found["drops"]) == (True, [])
    assert sum(found["units"]) == 6000
    (shift,) = run.report(rows)["shifts"]
    assert shift["began_at"] == pytest.approx(MONDAY + 60 * 4500, abs=60 * 60)
    assert (shift["before"], shift["after"]) == pytest.approx((0.6, 0.4), abs=0.03)


def test_a_canary_that_plays_more_when_the_game_is_easy_is_no_better(run, rng):
    def hour(match):
        return math.sin(2 * math.pi * match / 1440)

    rows = canary(rng, 7200, lambda agent, n: 0.5 + 0.25 * hour(n), lambda n: 0.25 + 0.24 * hour(n))
    plain = {
        row["agent"]: row["mean"] for row in run.report(rows)["rows"] if row["metric"] == "win_rate"
    }
    found = run.compare(rows)
    assert plain["A"] - plain["B"] > 0.12
    assert found["row"]["ci"][0] < 0 < found["row"]["ci"][1]
    assert found["drops"] == []


def test_a_patch_that_breaks_one_starts_both_from_there(run, rng):
    rows = canary(rng, 6000, lambda agent, n: 0.2 if agent == "A" and n >= 5000 else 0.5)
    found = run.compare(rows)
    assert (found["verdict"], found["shifts"]) == ("worse", [])
    assert sum(found["units"]) == pytest.approx(1000, abs=150)
    assert [drop["agent"] for drop in found["drops"] if drop["first"]] == ["A"]


def test_agents_that_never_overlapped_are_compared_whole(run, rng):
    rows = canary(rng, 800, lambda agent, n: 0.7 if agent == "A" else 0.4, lambda n: n >= 400)
    found = run.compare(rows)
    assert (found["verdict"], found["units"]) == ("better", [400, 400])
    assert "compared whole" in " ".join(found["notes"])


def test_streaks_are_not_evidence(run, rng):
    """Each result stands for the next 40, so 2,000 matches tell as much as 50."""
    scores = shuffled(rng, [1] * 29 + [0] * 21)
    rows = [row for n in range(2000) for row in duel(n, scores[n // 40], timestamp=MONDAY + n)]
    found = run.compare(rows)
    assert (found["verdict"], found["units"]) == ("undecided", [2000, 2000])
    assert run.gate(rows)["decision"] == "continue"
    assert run.compare([row | {"timestamp": None} for row in rows])["verdict"] == "better"


def test_results_that_go_missing_on_one_side_withhold_its_verdict(run, rng):
    rows = []
    for row in canary(rng, 4000, lambda agent, n: 0.5):
        rows.append(row | {"outcome": None, "event_flag": "start"})
        if row["agent"] == "B" or row["outcome"] == "win" or rng.random() < 0.5:
            rows.append(row | {"step_id": 1})
        else:
            rows.append(row | {"step_id": 1, "outcome": None, "terminated": True})
    found = run.compare(rows)
    assert (found["verdict"], kinds(found)) == ("undecided", ["missing_results"])
    run.text("compare", "A", "B", "--fail-if", "not-better", log=rows)
    assert run.done.exit_code == 1


def test_agents_that_never_share_an_hour_of_the_day_get_no_verdict(run, rng):
    def is_night(match):
        return match % 1440 < 475

    def chance(agent, match):
        return 0.35 if is_night(match) else 0.6

    found = run.compare(canary(rng, 5760, chance, share=is_night))
    assert (found["verdict"], kinds(found)) == ("undecided", ["hours"])
    mixed = canary(rng, 5760, lambda agent, n: 0.6 - 0.2 * (agent == "A"), share=lambda n: 0.2)
    assert run.compare(mixed)["verdict"] == "worse"


def test_people_with_rows_of_their_own_are_a_pool(run, rng):
    rows = []
    for n in range(2000):
        bot, person = "AB"[n % 2], f"user{rng.randrange(300)}"
        rows += duel(
            n // 2 * 4 + n % 2 * 2 + rng.randrange(2),
            rng.random() < 0.4 + 0.2 * (bot == "B"),
            bot,
            person,
        )
    assert run.headline(rows) == "default: B is ahead of A"
    (board,) = run.report(rows)["leaderboards"]
    assert [place["agent"] for place in board["places"]] == ["B", "A"]


def test_rows_of_results_that_have_none_are_unfinished(run, rng):
    rows = canary(rng, 3000, lambda agent, n: 0.5)
    rows = [r | {"outcome": None} if r["agent"] == "A" and rng.random() < 0.25 else r for r in rows]
    found = run.compare(rows)
    assert (found["verdict"], found["decided_by"]) == ("worse", "unfinished_rate")


def test_no_run_is_blamed_where_all_of_them_differ(run, rng):
    levels = {"A": [-6, -3, 0, 3, 9], "B": [-6, -3, 0, 3, 6]}
    rows = [
        {"match_id": n, "run_id": f"{agent}{at}", "agent": agent}
        | {"episode_return": level + n % 2}
        for agent, own in levels.items()
        for at, level in enumerate(own)
        for n in range(400)
    ]
    found = run.compare(rows)
    assert (found["verdict"], found["unit"], kinds(found)) == ("undecided", "run", [])


def test_a_metric_that_does_not_apply_to_a_match_is_no_missing_result(run, rng):
    """Both take the lead in a third of their matches. A then wins 90% of them, and B half."""
    rows = []
    for n in range(1200):
        agent, leads = "AB"[n % 2], n % 3 == 0
        won = rng.random() < ({"A": 0.9, "B": 0.5}[agent] if leads else 0.3)
        step = {"match_id": n, "agent": agent, "win_chance": 0.95 if leads else 0.4}
        rows += [step | {"step_id": 0}, step | {"step_id": 1, "outcome": "win" if won else "loss"}]
    found = run.compare(rows, "--primary", "conversion_rate")
    assert (found["verdict"], kinds(found)) == ("better", [])


@pytest.mark.parametrize(("seeds", "said"), [(1, "one seed"), (3, "3 seeds"), (100, None)])
def test_a_verdict_on_a_few_seeds_says_so(run, rng, seeds, said):
    rows = [row for n in range(300) for row in duel(n, int(rng.random() < 0.85), seed=n % seeds)]
    found = run.compare(rows)
    assert found["verdict"] == "better"
    notes = [note.split(",")[0] for note in found["notes"] if "rests on" in note]
    assert notes == ([f"The verdict rests on {said}"] if said else [])


@pytest.mark.parametrize("has_seeds", [False, True])
def test_short_games_that_repeat_by_chance_all_count(run, rng, has_seeds):
    rows = [
        row | {"step_id": step, "action": score, "outcome": row["outcome"] if step == 2 else None}
        for n, score in enumerate(shuffled(rng, [1] * 420 + [0] * 80))
        for row in duel(n, score, seed=n if has_seeds else None)
        for step in range(3)
    ]
    found, gate = run.compare(rows), run.gate(rows)
    assert (found["row"]["agent_mean"], found["units"]) == (pytest.approx(0.84), [500, 500])
    assert (gate["decision"], gate["wins"]) == ("promote", 420)


def test_seeds_that_are_played_again_and_again_count_once_each(run):
    """A is good at eight of the twelve tasks, and B at the other four."""
    rows = [
        result(f"{agent}{again}-{seed}", agent, (seed < 8) == (agent == "A"), seed=seed)
        for agent in "AB"
        for again in range(20)
        for seed in range(12)
    ]
    found = run.compare(rows)
    assert (found["verdict"], found["unit"], found["units"]) == ("undecided", "seed", [12, 12])
    expected = ttest_1samp([1] * 8 + [-1] * 4, 0).confidence_interval()
    assert found["row"]["ci"] == pytest.approx(expected)


@pytest.mark.parametrize("options", [(), ("--in-order",)])
def test_one_bad_worker_promotes_no_one(run, rng, tmp_path, options):
    (folder := tmp_path / "games").mkdir()
    for worker in range(6):
        scores = [1 if worker == 5 else rng.choice([1, 0.5, 0.5, 0]) for _ in range(200)]
        games = (pgn_game(n, score, Round=n // 2) for n, score in enumerate(scores))
        (folder / f"worker{worker}.pgn").write_text("".join(games))
    for found in (run.gate(folder, *PGN, *options), run.compare(folder, *PGN, *options)):
        assert found.get("decision", found.get("verdict")) in ("continue", "undecided")
        assert kinds(found) == ["one_run"] and "worker5.pgn" in found["doubts"][0]["text"]


def pentanomial_elo(pairs):
    """Half of the 95% interval of Elo, from each pair's mean score, as fastchess has it."""
    mean = sum(pairs) / len(pairs)
    error = math.sqrt(sum((each - mean) ** 2 for each in pairs)) / len(pairs)
    low, high = (400 * math.log10(s / (1 - s)) for s in (mean - 1.96 * error, mean + 1.96 * error))
    return (high - low) / 2


def elo_reaches(found):
    """Of the comparison, and of the difference between the two ratings."""
    rating = found["self_play"][0]["ratings"][0]
    return (found["elo"]["ci"][1] - found["elo"]["ci"][0]) / 2, rating["ci"][1] - rating["ci"][0]


def test_nearly_all_draws_have_about_the_pentanomials_interval(run):
    scores = [{4: 1, 31: 0, 47: 0}.get(n, 0.5) for n in range(60)]
    found = run.compare([row for n, s in enumerate(scores) for row in duel(n, s, seed=n // 2)])
    expected = pentanomial_elo(
        [(a + b) / 2 for a, b in zip(scores[::2], scores[1::2], strict=True)]
    )
    assert elo_reaches(found) == pytest.approx([expected] * 2, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "names", "elo", "reach"),
    [
        ("nodes", ("nodes-1100", "nodes-1000"), 49.85, 30.62),
        ("lapse", ("lapse", "base"), -158.72, 26.49),
    ],
)
def test_real_games_have_fastchesss_elo(run, file, names, elo, reach):
    found = run.compare(public_data("chess") / f"{file}.pgn.gz", *PGN, names=names)
    assert found["elo"]["difference"] == pytest.approx(elo, abs=0.01)
    assert elo_reaches(found) == pytest.approx([reach] * 2, rel=0.1)


def hands(rng, count=2000):
    """A wins small pots often, and loses large ones."""
    chips = [rng.randint(1, 2) if rng.random() < 0.7 else -rng.randint(3, 9) for _ in range(count)]
    return [
        row | {"reward": won if row["agent"] == "A" else -won, "terminated": True}
        for n, won in enumerate(chips)
        for row in duel(n, won > 0)
    ]


def test_the_games_of_a_series_all_count_and_its_players_are_no_team(run, rng):
    wins = [[rng.random() < 0.6 for _ in range(3)] for _ in range(200)]
    rows = [
        row | {"episode_id": game}
        for series, games in enumerate(wins)
        for game, has_won in enumerate(games)
        for row in duel(series, has_won)
    ]
    share = sum(map(sum, wins)) / 600
    elo = run.compare(rows)["elo"]["difference"]
    assert elo == pytest.approx(400 * math.log10(share / (1 - share)))


def test_side_pots_do_not_hide_that_the_most_frequent_winner_loses_chips(run, rng):
    rows = []
    for hand in range(600):
        others = shuffled(rng, "BCD")
        chips = [3, -1, -1, -1] if rng.random() < 0.7 else [-20, 20, 3, -3]
        for agent, won in zip(["A", *others], chips, strict=True):
            outcome = "win" if won == max(chips) else "loss"
            rows.append(
                {"match_id": hand, "agent": agent, "episode_return": won, "outcome": outcome}
            )
    found = run.compare(rows)
    assert (found["verdict"], kinds(found)) == ("undecided", ["payoff"])


def test_winning_hands_and_losing_chips_is_no_verdict_until_one_is_named(run, rng):
    rows = hands(rng)
    for found in (run.compare(rows), run.gate(rows)):
        assert found.get("decision", found.get("verdict")) in ("continue", "undecided")
        assert kinds(found) == ["payoff"]
    assert "the wins and the payoff disagree" in run.headline(rows)
    assert run.gate(rows, "--primary", "match_score")["decision"] == "promote"
    assert run.compare(rows, "--primary", "match_score")["verdict"] == "better"


@pytest.mark.parametrize("given", ["primary", "no outcomes", "one side"])
def test_a_payoff_decides_the_verdict_the_gate_ratings_and_matchups(run, rng, given):
    rows, options = hands(rng), ["--primary", "episode_return"] * (given == "primary")
    chips = sum(row["reward"] for row in rows[::2]) / 2000
    if given != "primary":
        rows = [row | {"outcome": None} for row in rows[:: 2 if given == "one side" else 1]]
    found = run.compare(rows, *options)
    assert (found["verdict"], run.gate(rows, *options)["decision"]) == ("worse", "reject")
    (league,) = found["self_play"]
    assert [rating["agent"] for rating in league["ratings"]] == ["B", "A"]
    assert league["matchups"][0]["payoff"] == pytest.approx(chips)
    assert league["matchups"][0]["ci"][1] < 0.5


def test_a_payoff_is_equivalent_only_within_a_margin_that_was_given(run, rng, tmp_path):
    rows = [
        {"match_id": f"{agent}{n}", "agent": agent, "episode_return": rng.gauss(0, 4)}
        for n in range(4000)
        for agent in "AB"
    ]
    (config := tmp_path / "config.yaml").write_text(
        "comparisons: [{margins: {episode_return: 0.6}}]"
    )
    assert run.compare(rows)["verdict"] == "undecided"
    assert run.compare(rows, "--config", config)["verdict"] == "equivalent"


@pytest.mark.parametrize("people", [50_000, 120])
def test_people_are_one_pool_even_if_each_always_gets_the_same_bot(run, rng, people):
    accounts = [rng.randrange(people) for _ in range(3000)]
    rows = canary(
        rng,
        3000,
        lambda agent, n: 0.3 if agent == "A" else 0.5,
        lambda n: accounts[n] % 4 == 0,
        opponent=lambda n: f"account-{10_000 + accounts[n]}",
    )
    found = run.compare(rows)
    assert (found["verdict"], sum(found["units"])) == ("worse", 3000)
    assert len(run.text("compare", "A", "B", log=rows).splitlines()) < 60


def test_an_agent_that_plays_itself_and_learns_to_draw_has_not_dropped(run, rng):
    def score(match):
        white_wins = rng.random() < 0.75
        return 0.5 if rng.random() < match / 2000 else white_wins != match % 2

    rows = [row for n in range(1600) for row in duel(n, score(n), "A", "A", training_step=n)]
    rows = [row | {"episode_id": row["role"]} for row in rows]
    found = run.report(rows)
    assert (found["drops"], found["leaderboards"][0]["places"]) == ([], [])
    assert not any(curve["events"] or curve["best"] for curve in found["curves"])
    (seat,) = found["self_play"][0]["seats"]
    assert (seat["role"], seat["ci"][0] > 0) == ("white", True)
    assert "only played themselves" in run.headline(rows)


def test_the_one_player_of_an_export_comes_first(run, rng, tmp_path):
    endings = shuffled(rng, [(1, "by resignation")] * 120 + [(0, "on time")] * 80)
    (path := tmp_path / "games.pgn").write_text(
        "".join(
            pgn_game(
                n, won, "me", f"guest{n}", Termination=f"{'me' if won else f'guest{n}'} won {how}"
            )
            for n, (won, how) in enumerate(endings)
        )
    )
    text = run.text("report", *PGN, log=path)
    assert text.startswith("chess: me: match_score 0.600") and "(80)" in text
    assert "guest" not in text and len(text.splitlines()) < 60


def test_elsewhere_is_all_other_slices(run, rng):
    games = [
        (b, n < wins)
        for b, wins in (("gold", 150), ("silver", 250), ("bronze", 350))
        for n in range(500)
    ]
    rows = [result(n, "A", won, bracket=b) for n, (b, won) in enumerate(shuffled(rng, games))]
    (weak,) = run.report(rows, "--by", "bracket")["weak_slices"]
    assert (weak["mean"], weak["elsewhere"]) == pytest.approx((0.3, 0.6))


def test_the_headline_is_of_the_configured_pair_or_else_of_the_newest_checkpoint(
    run, rng, tmp_path
):
    rates = {"oracle": 0.95, "expert": 0.9, "v1": 0.2, "v2": 0.5}
    rows = [
        result(f"{agent}{n}", agent, rng.random() < rate, opponent="wall")
        for agent, rate in rates.items()
        for n in range(200)
    ]
    assert run.headline(rows) == "default: v2 is ahead of v1"
    (config := tmp_path / "config.yaml").write_text("comparisons: [{agent: v1, baseline: expert}]")
    assert run.headline(rows, "--config", config) == "default: expert is ahead of v1"


def test_nine_wins_of_nine_stand_above_none_of_ten_and_above_one_of_one(run):
    records = {"nine": [1] * 9, "none": [0] * 10, "one": [1], "half": [1, 0] * 30}
    rows = [result(f"{a}{n}", a, won) for a, own in records.items() for n, won in enumerate(own)]
    places = run.report(rows)["leaderboards"][0]["places"]
    assert [place["agent"] for place in places] == ["nine", "half", "one", "none"]


@pytest.mark.slow
def test_a_real_contest_is_led_by_the_team_that_won_every_game(run):
    found = run.report(public_data("aiwolf") / "nlp2025", "--source", "aiwolf")
    places = found["leaderboards"][0]["places"]
    assert (places[0]["mean"], places[0]["matches"], places[-1]["mean"]) == (1, 9, 0)
    assert "always played" not in str(found["comparisons"])


def test_a_verdict_on_one_run_a_side_says_so(run, rng, tmp_path):
    (folder := tmp_path / "runs").mkdir()
    for agent, level in (("A", 5), ("B", 0)):
        rows = [{"agent": agent, "episode_return": rng.gauss(level, 1)} for _ in range(50)]
        write_lines(folder / f"{agent}.jsonl", rows)
    found = run.compare(folder)
    assert (found["verdict"], "one run a side" in found["notes"][0]) == ("better", True)


@pytest.mark.parametrize(
    ("seats", "strength", "verdict", "decision"),
    [("AAAB", 0.6, "worse", "reject"), ("ABBB", 1.7, "better", "promote")],
)
def test_the_gate_agrees_when_one_agent_has_more_seats(
    run, rng, seats, strength, verdict, decision
):
    rows = []
    for match in range(1200):
        (winner,) = rng.choices(range(4), [strength if each == "A" else 1 for each in seats])
        rows += (result(match, each, at == winner, episode_id=at) for at, each in enumerate(seats))
    assert (run.compare(rows)["verdict"], run.gate(rows)["decision"]) == (verdict, decision)


def test_the_gate_goes_by_rank_where_the_comparison_does(run, rng):
    rows = []
    for match in range(1500):  # A is always second, and B is first, third or last
        of_b = rng.choice([1, 3, 4])
        ranks = {"A": 2, "B": of_b} | dict(
            zip("CD", shuffled(rng, [*{1, 3, 4} - {of_b}]), strict=True)
        )
        rows += (result(match, each, rank == 1, rank=rank) for each, rank in ranks.items())
    assert (run.compare(rows)["verdict"], run.gate(rows)["decision"]) == ("better", "promote")


def test_a_raked_split_pot_does_not_hide_that_wins_are_small(run, rng):
    rows = []
    for match, won in enumerate([0.5] + [int(rng.random() < 0.7) for _ in range(1500)]):
        ours, theirs = duel(match, won)
        chips = {1: (1, -1), 0: (-5, 5), 0.5: (-0.05, -0.05)}[won]
        rows += ours | {"episode_return": chips[0]}, theirs | {"episode_return": chips[1]}
    found = run.compare(rows)
    assert (found["verdict"], kinds(found)) == ("undecided", ["payoff"])


def test_daily_files_show_the_fall_that_one_file_shows(run, rng, tmp_path):
    (days := tmp_path / "days").mkdir()
    for day in range(4):
        games = (
            pgn_game(
                n,
                int(rng.random() < (0.7 if day < 3 else 0.3)),
                UTCDate=f"2025.01.0{day + 1}",
                UTCTime=f"{n // 60:02}:{n % 60:02}:00",
            )
            for n in range(300)
        )
        (days / f"{day}.pgn").write_text("".join(games))
    found = run.compare(days, *PGN)
    assert found["verdict"] == "worse"
    assert {drop["agent"] for drop in found["drops"]} == {"A"}


def test_a_handover_sets_no_matches_aside(run, rng):
    def share(match):
        return 0 if match < 1500 else 0.5 if match < 1540 else 1

    found = run.compare(canary(rng, 3040, lambda agent, _: 0.65 if agent == "A" else 0.5, share))
    assert (found["verdict"], sum(found["units"])) == ("better", 3040)


def test_one_that_fell_before_the_other_came_is_not_called_better(run, rng):
    def chance(agent, match):
        return 0.5 if agent == "B" else 0.85 if match < 900 else 0.2

    found = run.compare(canary(rng, 2000, chance, share=lambda match: match < 1200))
    assert (found["verdict"], kinds(found)) == ("undecided", ["changed_level"])


def test_a_constant_partner_is_no_rival(run, rng):
    rows = []
    for match in range(600):
        agent = "AB"[match % 2]
        won = rng.random() < (0.7 if agent == "A" else 0.35)
        rows += result(match, agent, won), result(match, "partner", won)
    assert run.headline(rows) == "default: A is ahead of B"
