"""Finding and opening files, and JSON Lines that are damaged or wrong."""

import gzip
import json
import os
import sys

import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from gh_stream.config import Config
from gh_stream.errors import GhStreamError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.json_text import parse_json
from gh_stream.sources import files, list_files, read_paths
from tests.support.files import read, write_lines

STEPS = [{"match_id": 1, "step_id": n, "reward": n} for n in range(5)]
TEXT = "".join(json.dumps(step) + "\n" for step in STEPS)


def rewards(log):
    return [reward for episode in log.episodes for reward in episode["reward"]]


def test_a_folder_is_read_in_natural_order(tmp_path):
    wanted = ["2-run.csv", "10-run.CSV", "b/run9.jsonl.gz", "b/run10.parquet", "b/x.log.1"]
    for name in [*wanted, "LICENSE", "README.md", "b/._run9.jsonl", ".git/a.json", "b/_SUCCESS"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = list_files([tmp_path, tmp_path / "b/../2-run.csv"], "table")
    assert found == [tmp_path / name for name in wanted]


def test_a_folder_of_other_files_says_what_is_read(tmp_path):
    (tmp_path / "progress.csv").touch()
    with pytest.raises(GhStreamError, match=r"monitor\.csv"):
        list_files([tmp_path], "sb3")


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GhStreamError, match="pipe's output"):
        read(tmp_path / "pipe")


@pytest.mark.parametrize("name", ["*.jsonl", "[ab].jsonl", "it's?.jsonl", "steps.txt", "steps"])
def test_a_path_is_only_a_path(tmp_path, either_way, name):
    write_lines(tmp_path / "a.jsonl", [{"match_id": 2, "reward": 9}])
    assert rewards(read(write_lines(tmp_path / name, STEPS))) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("block_bytes", [7, 44, 2**20])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends_and_line_numbers(tmp_path, monkeypatch, either_way, end, block_bytes):
    monkeypatch.setattr(files, "_BLOCK_BYTES", block_bytes)
    lines = TEXT.splitlines()
    lines[2:2] = ["", "  ", "{oops", "[1]", '{"note": 1}', '{"match_id":1,"step_id":2.5}']
    (path := tmp_path / "a.jsonl").write_bytes(("\ufeff" + end.join(lines)).encode())
    log = read(path)
    assert (rewards(log), log.rejected_at) == ([0, 1, 2, 3, 4], [5, 6, 7, 8])
    assert (log.rejections[0].origin, log.rejections[0].payload) == (f"{path} line 5", b"{oops")


def test_a_cut_off_last_line_costs_that_line(tmp_path, either_way):
    (path := tmp_path / "a.jsonl").write_text(TEXT[:-9])
    log = read(path)
    assert (rewards(log), log.rejected_at) == ([0, 1, 2, 3], [5])
    assert "line 5, the last, is cut off" in read(path).said


def test_a_cut_off_gzip_is_read_as_far_as_it_goes(tmp_path):
    (path := tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(TEXT.encode(), 0)[:-20])
    assert rewards(read(path)) == [0, 1, 2, 3]
    assert "a.jsonl.gz is cut off" in read(path).said


@pytest.mark.parametrize("block_bytes", [2**16, 2**23])
def test_lines_past_the_limits_cost_only_themselves(tmp_path, either_way, monkeypatch, block_bytes):
    monkeypatch.setattr(files, "_BLOCK_BYTES", block_bytes)
    long = STEPS[0] | {"note": "x" * 2 * MAX_RECORD_BYTES}
    deep = '{"match_id": 1, "step_id": 9, "state": ' + "[" * 50_000 + "]" * 50_000 + "}"
    for odd in (long, deep):
        log = read(write_lines(tmp_path / "a.jsonl", [odd, *STEPS]))
        assert rewards(log)[:5] == [0, 1, 2, 3, 4]
        assert log.rejected_at == [1] or "line 1: the record is nested too deeply" in log.said


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b"", "no records in"),
        ("a.csv", b"step_id,reward\n", "no records in"),
        ("a.jsonl", TEXT.encode("utf-16"), "save it as UTF-8"),
        ("a.log", b"0,status,1,SEER,ALIVE,team\n", "with --source table.*line 1: not JSON"),
        ("a.jsonl", b'{"foo": 1, "seed": 2}\n', "no step field.*'foo', 'seed'"),
        ("a.csv", b"r,l,t\n1,2,3\n", "no step field.*'r', 'l', 't'"),
        ("a.jsonl.gz", TEXT.encode(), "not a sound gzip file"),
        ("a.parquet", b"PAR1 and no more", "can't be read as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_gives_nothing_says_why(tmp_path, either_way, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GhStreamError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("fields", [{"lead": "scor"}, {"state": ["reward", "scor"]}])
def test_a_mapped_column_must_exist(tmp_path, either_way, name, fields):
    lines = ["reward,score", "1,2"] if name == "a.csv" else [{"reward": 1, "score": 2}]
    with pytest.raises(GhStreamError, match=r"'scor'.*Did you mean 'score'.*'reward', 'score'"):
        read(write_lines(tmp_path / name, lines), fields=fields)


def test_a_rare_key_may_be_missing_from_a_shard_or_always_null(tmp_path, either_way):
    write_lines(tmp_path / "1.jsonl", [step | {"info": {"gap": None}} for step in STEPS])
    write_lines(tmp_path / "2.jsonl", [{"match_id": 1, "step_id": 5, "result": "win"}])
    fields = {"outcome": "result", "lead": "info.gap", "reward": "theirs"}
    assert [episode.outcome for episode in read(tmp_path, fields=fields).episodes] == ["win"]


def test_progress_rises_to_the_total(tmp_path, small_blocks):
    paths = [write_lines(tmp_path / f"{n}.jsonl", STEPS * 40) for n in range(2)]
    heard = []
    list(read_paths(paths, "table", Config(), on_progress=lambda *both: heard.append(both)))
    total = 80 * len(TEXT)
    assert heard == sorted(heard)
    assert heard[0][0] < total / 2
    assert heard[-1] == (total, total)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_a_bar(tmp_path, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    read(write_lines(tmp_path / "a.jsonl", STEPS))
    out, err = capsys.readouterr()
    assert (out, "Reading" in err) == ("", is_terminal)
    assert list(tmp_path.iterdir()) == [tmp_path / "a.jsonl"]


@pytest.mark.parametrize("endings", [(".10.gz", ".2", ".1", ""), ("-20240131", "-20240201", "")])
def test_rotated_logs_are_read_oldest_first(tmp_path, endings):
    for ending in endings:
        (tmp_path / f"steps.log{ending}").touch()
    assert [path.name for path in list_files([tmp_path])] == [f"steps.log{e}" for e in endings]


def test_linked_folders_are_read_once(tmp_path):
    for name in ("logs", "elsewhere"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.csv").touch()
    (tmp_path / "logs" / "run").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "logs")
    assert [path.name for path in list_files([tmp_path / "logs"])] == ["logs.csv", "elsewhere.csv"]


def test_decisions_in_several_files_are_put_in_sequence(tmp_path):
    def vote(sequence):
        return {"record": "decision", "sequence": sequence, "kind": "vote", "player": 1}

    roles = {"record": "roles", "players": [{"player": 1, "role": "seer"}]}
    for name, records in {
        "a": [vote(0), vote(2), {"record": "match_end"}],
        "b": [vote(1), roles],
    }.items():
        write_lines(tmp_path / f"{name}.jsonl", [each | {"match_id": 1} for each in records])
    found = [
        getattr(each, "sequence", type(each).__name__) for each in read(tmp_path).match_records
    ]
    assert found == ["Roles", 0, 1, 2, "MatchEnd"]


TEXTS = {
    "a.csv": ("table", "match_id,agent,reward\n1,Réti,2\n1,Al,1\n"),
    "a.jsonl": ("table", '{"agent": "Al", "reward": 1}\n{"agent": "Réti", "reward": 2}\n'),
    "a.pgn": ("pgn", '[White "Al"]\n[Black "Réti"]\n\n1. Nf3 d5 1-0\n'),
    "a.log": ("aiwolf", "0,status,1,SEER,ALIVE,Al\n0,status,2,WEREWOLF,ALIVE,Réti\n"),
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(("encoding", "where"), [("cp1252", "line 2"), ("utf-16", "line 1")])
def test_other_encodings_are_refused_until_they_are_named(tmp_path, name, encoding, where):
    source, text = TEXTS[name]
    (path := tmp_path / name).write_text(text, encoding, newline="\r\n")
    with pytest.raises(GhStreamError, match=f"{where} is not utf-8.*--encoding"):
        read(path, source=source)
    episodes = read(path, source=source, encoding=encoding).episodes
    assert {episode.key.agent for episode in episodes} == {"Al", "Réti"}


@pytest.mark.parametrize("command", [["report"], ["init"], ["compare", "Al", "Réti"]])
def test_commands_take_an_encoding(tmp_path, command):
    (path := tmp_path / "a.csv").write_text(TEXTS["a.csv"][1], "latin-1")
    for encoding, status in ("latin-1", 0), ("ascii", 2), ("base64", 2), ("latin-99", 2):
        result = CliRunner().invoke(main, [*command, str(path), "--encoding", encoding])
        assert result.exit_code == status
        assert ("cp1252" in result.output) == (status == 2)


def test_a_crash_within_a_character_costs_the_last_line(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes((TEXT + '{"note": "é').encode()[:-1])
    log = read(path)
    assert rewards(log) == [0, 1, 2, 3, 4]
    assert "line 6, the last, stops within a character" in log.said


@pytest.mark.parametrize(
    "text",
    [
        '{"a": NaN, "NaN": ["-Infinity \\" NaN", -Infinity, Infinity, 0.1, null]}',
        '["\\\\", NaN, "\\ud83d\\ude00", "\\\\ud83d", 1e+9999, 36893488147419103233]',
    ],
)
def test_json_is_read_as_python_reads_it(text):
    assert repr(parse_json(text)) == repr(json.loads(text))


def test_half_a_surrogate_pair_costs_one_character():
    assert parse_json(b'["cut \\ud83d", "\\uDE00"]') == ["cut ?", "?"]
