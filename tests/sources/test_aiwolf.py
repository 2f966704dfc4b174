import random
from collections import Counter

import pytest

from gh_stream.config import Config
from gh_stream.errors import BadRecordError
from gh_stream.records.decisions import Decision, GameEvent
from gh_stream.records.envelope import ENVELOPE, decode_envelope
from gh_stream.runtime.offline import run_stages
from gh_stream.sources import InputFile, aiwolf
from tests.support.services import public_data
from tests.support.werewolf import scorer_for

LOG = """\
0,status,1,SEER,ALIVE,alpha1,Sana
0,status,2,WEREWOLF,ALIVE,beta-2b12,Walt
0,status,3,POSSESSED,ALIVE,gamma
0,status,4,BODYGUARD,ALIVE,alpha2,Gus
0,whisper,0,0,2,I am alone.
0,talk,0,0,1,Hello, all, I am the seer,1778646866
0,talk,1,0,2,Over
0,talk,2,0,3,Skip,1778646867
0,talk,3,0,4,We are 1,2
0,divine,1,2,WEREWOLF
1,status,1,SEER,ALIVE,alpha1,Sana
1,vote,1,2
1,vote,2,3
1,execute,3,POSSESSED
1,guard,4,1,SEER
1,attackVote,2,1
1,attack,1,false
2,attack,-1,true
3,attack,4,true
3,result,1,1,WEREWOLF
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="game1.log"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        (envelope,) = aiwolf.read(InputFile(path), None, None)
        return envelope

    return read


def test_every_kind_of_line(read):
    envelope = read(LOG)
    roles, *moves, _ = envelope.match_records
    assert [(p.agent, p.label) for p in roles.players] == [
        ("alpha", "Sana"),
        ("beta-2b", "Walt"),
        ("gamma", "Agent[03]"),
        ("alpha", "Gus"),
    ]
    assert roles.allowed_claims == ["seer", "medium"]
    decisions = [m for m in moves if isinstance(m, Decision)]
    assert [(m.kind, m.player, m.action, m.target or m.text) for m in decisions] == [
        ("speech", "2", "whisper", "I am alone."),
        ("speech", "1", "", "Hello, all, I am the seer"),
        ("speech", "4", "", "We are 1,2"),
        ("night", "1", "check", "2"),
        ("vote", "1", "", "2"),
        ("vote", "2", "", "3"),
        ("night", "4", "guard", "1"),
        ("night", "2", "attack", "1"),
    ]
    deaths = [(m.day, m.name, m.player) for m in moves if isinstance(m, GameEvent)]
    assert deaths == [(1, "executed", "3"), (3, "killed", "4")]
    assert [frame.outcome for frame in envelope.frames] == ["loss", "win", "win", "loss"]
    assert envelope.rejections == []


@pytest.mark.parametrize(
    "saved",
    [
        LOG.replace("\n", "\r\n"),
        "\ufeff" + LOG,
        "\n" + LOG.replace("\n", "\n \n"),
        LOG.replace("\n", ",,\n") + ",,,,\n",
        LOG.rstrip(),
    ],
)
def test_the_way_a_log_is_saved_or_named_changes_nothing(read, saved):
    assert read(saved, "other.log") == read(LOG)


def test_two_games_of_one_name_are_two_matches(read):
    other = read(LOG.replace("Hello", "Hi"))
    assert other.frames[0].episode.match != read(LOG).frames[0].episode.match


def test_a_log_cut_short_has_no_outcome(read):
    frames = read(LOG[: LOG.index("3,result")]).frames
    assert {(frame.outcome, frame.end) for frame in frames} == {(None, "truncated")}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1,vote,1", "expected `day,vote,voter,target`"),
        ("one,vote,1,2", "expected `day,vote,voter,target`"),
        ("1,vote,1,9", "seat '9' has no status line"),
        ("1,dance,1", "one of status, talk"),
        ("1,attack,1,maybe", "expected TRUE or FALSE"),
        ("1,status,x,SEER,ALIVE,t", "expected `day,status"),
        ("9999999,vote,1,2", "<= 1000000"),
        ("1,talk,0,0,1," + "x" * 20_001, "length <= 20000"),
    ],
)
def test_a_bad_line_costs_only_itself(read, line, reason):
    envelope = read(f"\n{line}\n{LOG}")
    (rejection,) = envelope.rejections
    assert reason in rejection.reason
    assert rejection.origin.endswith("game1.log line 2")
    assert len(envelope.match_records) == len(read(LOG).match_records)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "not an AIWolf log"),
        ("", "not an AIWolf"),
        (LOG.encode("utf-16"), "--encoding"),
    ],
)
def test_another_kind_of_file_is_refused(read, content, message):
    with pytest.raises(BadRecordError, match=message):
        read(content)


def test_damaged_logs_never_crash(read):
    rng, scorer = random.Random(0), scorer_for()
    junk = [
        "",
        "-1",
        "0",
        "01",
        "٣",
        "²",
        "1e9",
        "9" * 5000,
        "\0",
        "\n",
        "status",
        "vote",
        "result",
    ]
    for _ in range(150):
        fields = LOG.split(",")
        for _ in range(rng.randint(1, 6)):
            fields[rng.randrange(len(fields))] = rng.choice(junk)
        envelope = read(",".join(fields))
        assert decode_envelope(ENVELOPE.encode(envelope)) == envelope
        for rejection in scorer.apply(envelope.match_records, 0).rejections:
            assert "failed" not in rejection.reason


@pytest.mark.parametrize(
    ("track", "games", "votes", "village_wins"),
    [
        ("inlg2025_en_truck5", 10, 67, 7),
        ("inlg2025_en_truck13", 10, 390, 3),
        ("jsai2026_truck9", 18, 430, 10),
        ("jsai2026_truck_freeform5", 11, 75, 8),
        ("nlp2025", 11, 76, 5),
    ],
)
@pytest.mark.slow
def test_contest_games_score_with_the_published_counts(track, games, votes, village_wins):
    paths = sorted(public_data(f"aiwolf/{track}").glob("*.log"))
    envelopes = [
        envelope for path in paths for envelope in aiwolf.read(InputFile(path), None, None)
    ]
    scorer = scorer_for({"judge": {"url": "http://127.0.0.1:1/v1", "model": "m"}})
    output = scorer.apply([record for e in envelopes for record in e.match_records], 0)

    assert output.rejections == [each for e in envelopes for each in e.rejections] == []
    assert len({player.episode.match for player in output.players}) == games
    assert Counter(decision.metric for decision in output.decisions)["vote_score"] == votes
    seers = [frame for e in envelopes for frame in e.frames if frame.role == "SEER"]
    assert sum(frame.outcome == "win" for frame in seers) == village_wins
    assert 0 < len(output.reviews) <= 0.05 * len(output.decisions)
    assert sum(bool(r.panel_chance) for r in output.reviews) <= 0.01 * len(output.decisions)


def test_a_report_has_each_teams_win_rate_and_every_vote():
    paths = sorted(public_data("aiwolf/inlg2025_en_truck5").glob("*.log"))
    envelopes = [
        envelope for path in paths for envelope in aiwolf.read(InputFile(path), None, None)
    ]
    rows = run_stages(envelopes, Config()).report.rows
    wins = [row for row in rows if (row.agent, row.metric) == ("GPTaku", "win_rate")]
    (overall,) = [row for row in wins if not row.role]
    assert (overall.mean, overall.matches) == (pytest.approx(5 / 7), 7)
    assert sum(row.matches for row in wins if row.role) == 7
    assert sum(row.windows for row in rows if row.metric == "vote_score" and not row.role) == 67
