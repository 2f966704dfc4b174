from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gh_stream.errors import GhStreamError
from tests.support.files import read, write_lines

pytestmark = pytest.mark.usefixtures("either_way")

INF = float("inf")
CLEAN = """match_id,step_id,reward,terminated,outcome,note
7,0,-0.5,False,,a
7,1,1.25,True,win,b
8,0,2,False,,c
"""
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.replace("-0.5", '"-0,5"').replace("1.25", '"1,25"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "title rows": "Results of run 7, by step,,,,,\n\nExported,today\n" + CLEAN,
    "header in words": CLEAN.replace("match_id,step_id,reward", "Match ID , STEP_ID,Reward "),
    "header as a comment": "# " + CLEAN,
    "repeated header": CLEAN.replace("8,0", CLEAN.splitlines()[0] + "\n8,0"),
    "empty rows": CLEAN.replace("a\n", "a\n\n  \n,,,,,\n") + ",,,,,\n",
    "spaces": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "all quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "line break in a cell": CLEAN.replace(",a\n", ',"a,\n1,2"\n'),
    "stray quotes": CLEAN.replace(",a\n", ',5" disk\n').replace(",c\n", ',3" disk\n'),
    "unclosed quote": CLEAN.replace(",a\n", ',"a\n'),
    "other truths": CLEAN.replace("False", "no").replace("True", "YES").replace("win", "WIN"),
    "numbers for truths": CLEAN.replace("False", "0").replace("True", "1.0"),
    "floats for ids": CLEAN.replace("7,1,", "7.0,1.0,"),
    "minus sign": CLEAN.replace("-", "−"),
    "NA": CLEAN.replace(",,", ",NA,"),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    log = read(tmp_path / "a.csv")
    assert [(e.key.match_id, e.ids, e["reward"], e.end, e.outcome) for e in log.episodes] == [
        ("7", [0, 1], [-0.5, 1.25], "terminated", "win"),
        ("8", [0], [2], "truncated", None),
    ]
    assert not log.rejections


def test_an_empty_cell_is_absent_and_nan_is_not_finite(tmp_path):
    lines = ["step_id,reward", "0,", "1,n/a", "2,NaN", "3,-inf", "4,1e-2"]
    (episode,) = read(write_lines(tmp_path / "a.csv", lines)).episodes
    assert episode["reward"] == [None, None, INF, -INF, 0.01]


@pytest.mark.parametrize(
    "row",
    ["1", "1,2,,4", "x,1,", ",1,"],
)
def test_a_bad_row_costs_only_itself(tmp_path, row):
    lines = ["Title", "", "step_id,reward,terminated", "0,0.5,", row, "2,1,"]
    log = read(write_lines(tmp_path / "a.csv", lines))
    assert (log.episodes[0].ids, log.rejected_at) == ([0, 2], [5])
    assert log.rejections[0].payload == row.encode()


@pytest.mark.parametrize("cell", ["#DIV/0!", "1_0", "(2.5)", '"1,234"'])
def test_a_bad_cell_costs_only_itself(tmp_path, cell):
    lines = ["Title", "", "step_id,reward,outcome", "0,0.5,", f"1,{cell},win"]
    log = read(write_lines(tmp_path / "a.csv", lines))
    assert [(e["reward"], e.outcome) for e in log.episodes] == [([0.5, None], "win")]
    assert "`reward` can't be read in 1 row," in log.said
    assert "a.csv line 5: " in log.said


def test_one_column_never_decides_how_another_is_read(tmp_path):
    lines = ["match_id,state,reward", '1,"3,4",1.125', '"1,000","5,6",2.250']
    log = read(write_lines(tmp_path / "a.csv", lines))
    assert [(e.key.match_id, e["reward"]) for e in log.episodes] == [
        ("1", [1.125]),
        ("1,000", [2.25]),
    ]


def test_points_that_may_be_thousands_separators_are_named(tmp_path):
    log = read(write_lines(tmp_path / "a.csv", ["match_id;reward", "1;950", "1;1.050"]))
    assert "thousands separator" in log.said


def test_a_point_among_decimal_commas_is_not_guessed(tmp_path):
    log = read(write_lines(tmp_path / "a.csv", ["step_id;reward", "0;0,5", "1;1.234", "2;1,234"]))
    assert log.episodes[0]["reward"] == [0.5, None, 1.234]
    assert "thousands separator" in log.said


@pytest.mark.parametrize("number", ["-1,234,567.5", "-1.234.567,5", "-1 234 567,5", "-1'234'567.5"])
def test_thousands_separators_are_read_where_they_leave_no_doubt(tmp_path, number):
    log = read(write_lines(tmp_path / "a.csv", ["step_id;reward", f"0;{number}", "1;5 points"]))
    assert log.episodes[0]["reward"] == [-1234567.5, None]
    assert "must be one number, not '5 points'" in log.said


def test_moves_on_a_board_are_not_decimals(tmp_path):
    lines = ["action,reward", '"1,1",1.234', '"1,10",0.5']
    (episode,) = read(write_lines(tmp_path / "a.csv", lines)).episodes
    assert (len(set(episode["action"])), episode["reward"]) == (2, [1.234, 0.5])


def test_a_cut_off_row_warns(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN[:-8])
    assert read(tmp_path / "a.csv").rejected_at == [4]
    assert "line 4, the last, is cut off" in read(tmp_path / "a.csv").said


def test_names_stay_as_written(tmp_path):
    lines = ["agent,match_id,reward", "1.10,007,1", "1.1,7,1", "NA,1e3,1", "Zoë,9,1"]
    keys = [episode.key for episode in read(write_lines(tmp_path / "a.csv", lines)).episodes]
    assert [f"{key.agent},{key.match_id},1" for key in keys] == lines[1:]


def test_lists_in_cells(tmp_path):
    lines = [
        "state,event_flag,info",
        '"[1, 2]","[""a""]","{""hp"": 3}"',
        "[ 1.  -2.e+00],\"['a', 'b c']\",{'hp': 4}",
        '"(np.float32(1.5), nan)",[],',
        "[1 ... 2],,",
    ]
    log = read(write_lines(tmp_path / "a.csv", lines), fields={"lead": "info.hp"})
    assert log.episodes[0].steps == [
        {"state": [1, 2], "flags": ["a"], "lead": 3},
        {"state": [1, -2], "flags": ["a", "b c"], "lead": 4},
        {"state": [1.5, INF]},
        {},
    ]
    assert "line 5: NumPy left out" in log.said


def test_two_columns_of_one_name_are_refused(tmp_path):
    with pytest.raises(GhStreamError, match="2 columns called 'reward'"):
        read(write_lines(tmp_path / "a.csv", ["reward,reward", "1,2"]))


def test_letter_case_tells_columns_apart_where_it_must(tmp_path):
    path = write_lines(tmp_path / "a.csv", ["x,X", "1,2"])
    assert read(path, fields={"state": ["X", "x"]}).episodes[0]["state"] == [[2, 1]]


def test_parquet_types(tmp_path):
    times = [datetime(1970, 1, 1, 0, 1, second, tzinfo=UTC) for second in range(3)]
    columns = {
        "Match ID": pa.array(["m"] * 3).dictionary_encode(),
        "step_id": pa.array([0, None, 2], pa.uint8()),
        "timestamp": pa.array(times, pa.timestamp("ns", "UTC")),
        "state": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        "reward": [Decimal("0.5"), Decimal("1.0"), None],
        "event_flag": [["a"], [], None],
        "extras": pa.array([{"hp": 1}, {}, None], pa.map_(pa.string(), pa.int8())),
        "picture": [b"\xff"] * 3,
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    log = read(tmp_path / "a.parquet")
    assert log.episodes[0].steps == [
        {"timestamp": 60, "state": [1, 2], "reward": 0.5, "flags": ["a"], "extras.hp": 1},
        {"timestamp": 62, "state": [5, 6]},
    ]
    assert [rejection.origin for rejection in log.rejections] == [f"{tmp_path}/a.parquet row 2"]
