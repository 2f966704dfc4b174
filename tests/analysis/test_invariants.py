"""What must not change an answer, over seeded logs and through every way of asking."""

import random

import pytest

from tests.support.files import write_lines
from tests.support.logs import MONDAY, Commands, duel, result
from tests.support.serve import serving_here
from tests.support.services import eventually

SEEDS = range(4)
MIRRORED = {"better": "worse", "worse": "better"}


@pytest.fixture
def run(tmp_path):
    return Commands(tmp_path)


def random_log(seed):
    """A against B, in one of the shapes that logs have. Each match has a map."""
    rng = random.Random(seed)
    chance, draws = [0.7, 0.5, 0.3, 0.62][seed % 4], rng.choice([0, 0.4])
    rows = []
    for match in range(rng.randrange(300, 500)):
        fields = {"labels": {"map": rng.choice(["dust", "nuke"])}}
        fields |= {"seed": match // 2} if seed % 2 else {}
        fields |= {"timestamp": MONDAY + 60 * match} if seed // 2 % 2 else {}
        score = 0.5 if rng.random() < draws else float(rng.random() < chance)
        rows += duel(match, score, **fields)
    return rows if seed != 1 or len(rows) % 4 == 0 else rows[:-2]


def answers(run, log, *options):
    """The figures of `compare`, `gate` and `report`."""
    compared, gate = run.compare(log, *options), run.gate(log, *options)
    report, row = run.report(log, *options), compared["row"]
    return {
        "verdict": compared["verdict"],
        "decision": gate["decision"],
        "counts": [*compared["units"], gate["games"], gate["wins"], len(report["drops"])],
        "figures": pytest.approx(
            [row["difference"], *row["ci"], *compared["elo"]["ci"], gate["llr"]]
        ),
        "places": [
            (p["agent"], p["matches"], round(p["mean"], 9))
            for p in report["leaderboards"][0]["places"]
        ],
    }


def same(one, other):
    return one == other | {"figures": other["figures"].expected}


@pytest.mark.parametrize("seed", SEEDS)
def test_shuffling_the_rows_changes_nothing(run, seed):
    rows = random_log(seed)
    assert same(answers(run, rows), answers(run, random.Random(0).sample(rows, len(rows))))


@pytest.mark.parametrize("seed", SEEDS)
def test_sending_it_twice_changes_nothing(run, seed):
    rows = random_log(seed)
    assert same(answers(run, rows), answers(run, rows + rows))


@pytest.mark.parametrize("seed", SEEDS)
def test_splitting_a_file_in_two_changes_nothing(run, tmp_path, seed):
    rows, folder = random_log(seed), tmp_path / "parts"
    folder.mkdir()
    write_lines(folder / "z.jsonl", rows[:301])
    write_lines(folder / "a.jsonl", rows[301:])
    assert same(answers(run, rows), answers(run, folder))


@pytest.mark.parametrize("seed", SEEDS)
def test_swapping_the_names_mirrors_the_answer(run, seed):
    rows = random_log(seed)
    other = {"A": "B", "B": "A"}
    swapped = [row | {"agent": other[row["agent"]], "opponent": row["agent"]} for row in rows]
    ours, theirs = run.compare(rows), run.compare(swapped)
    assert theirs["verdict"] == MIRRORED.get(ours["verdict"], ours["verdict"])
    assert theirs["row"]["ci"] == pytest.approx([-end for end in ours["row"]["ci"][::-1]])
    assert run.gate(swapped, names="BA")["llr"] == pytest.approx(run.gate(rows)["llr"])


@pytest.mark.parametrize("seed", SEEDS)
def test_adding_the_same_to_both_from_some_moment_on_changes_no_verdict(run, seed):
    rng, lead = random.Random(seed), [0, 0.5][seed % 2]
    moment, amount = rng.randrange(300, 1200), rng.choice([-3, 4])
    agents = ["A" if rng.random() < (0.1 if n < 700 else 0.5) else "B" for n in range(1500)]
    values = [rng.gauss(lead * (agent == "A"), 1) for agent in agents]

    def compared(added):
        rows = [
            result(
                n,
                agent,
                reward=value + added * (n >= moment),
                terminated=True,
                timestamp=MONDAY + n,
            )
            for n, (agent, value) in enumerate(zip(agents, values, strict=True))
        ]
        return run.compare(rows)

    before, after = compared(0), compared(amount)
    assert before["verdict"] == after["verdict"] == ("better" if lead else "undecided")
    assert after["row"]["difference"] == pytest.approx(before["row"]["difference"], abs=0.03)
    assert (after["drops"], len(after["shifts"])) == ([], 1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("selection", [{}, {"where": "map=dust"}, {"since": MONDAY + 6000}])
def test_all_ways_of_asking_give_the_same_counts_and_levels(run, tmp_path, seed, selection):
    rows = [row | {"timestamp": MONDAY + 60 * row["match_id"]} for row in random_log(seed)]
    chosen = [
        row
        for row in rows
        if row["agent"] == "A" and row["timestamp"] >= selection.get("since", 0)
        if "where" not in selection or row["labels"]["map"] == "dust"
    ]
    wins, draws = (sum(row["outcome"] == each for row in chosen) for each in ("win", "draw"))
    expected = len(chosen), pytest.approx((wins + draws / 2) / len(chosen))
    options = [text for name, value in selection.items() for text in (f"--{name}", value)]

    def of_a(items, **labels):
        return next(each for each in items if each.items() >= ({"agent": "A"} | labels).items())

    compared, gate = run.compare(rows, *options), run.gate(rows, *options)
    report = run.report(rows, *options)
    row, place = (
        of_a(report["rows"], metric="match_score"),
        of_a(report["leaderboards"][0]["places"]),
    )
    matchup = of_a(report["self_play"][0]["matchups"])
    assert (row["matches"], row["mean"]) == (place["matches"], place["mean"]) == expected
    assert (gate["games"], gate["mean"]) == (matchup["matches"], matchup["score"]) == expected
    assert (gate["wins"], matchup["wins"], row["ci"]) == (wins, wins, place["ci"])
    # The verdict weighs both seatings alike, which are nearly even here.
    assert compared["units"] == [len(chosen)] * 2
    assert compared["row"]["agent_mean"] == pytest.approx(row["mean"], abs=0.01)

    query = "&".join(f"{name}={value}" for name, value in selection.items())
    with serving_here(
        tmp_path / "data", {"comparisons": [{"agent": "A", "baseline": "B"}]}
    ) as server:
        server.post(rows)

        def caught_up():
            live = server.get(f"/v1/comparisons?{query}")["comparisons"][0]
            return live["units"] == compared["units"] and live

        live = eventually(caught_up)
        live_row = of_a(server.get(f"/v1/report?{query}")["rows"], metric="match_score")
    assert (live_row["matches"], live_row["mean"]) == expected
    assert live["verdict"] == compared["verdict"]
    assert live["elo"]["ci"] == pytest.approx(compared["elo"]["ci"])
