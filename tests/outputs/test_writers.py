import csv
import io

import pytest
from markdown_it import MarkdownIt  # comes with rich
from rich.cells import cell_len

from gh_stream.outputs.document import Bullets, Heading, Paragraph, Table, TableColumn, printable
from gh_stream.outputs.markdown import to_markdown
from gh_stream.outputs.numbers import with_interval
from gh_stream.outputs.plots import Scale
from gh_stream.outputs.spreadsheet import to_csv
from gh_stream.outputs.terminal import to_terminal

NAMES = [
    *("<script>alert(1)</script>", "[red]x[/red] :smile:", "\x1b]0;title\x07\x1b[2J", "a\u202eb"),
    *("a|b\nc", "![x](http://localhost/x)", "*a* __b__ `c` ~~d~~ &amp; \\", "# a #", "1. a", "- a"),
    *("---", "> a", "www.localhost.test", "人狼知能", "v_1"),
]


def blocks_naming(name):
    table = Table([TableColumn("agent"), TableColumn("said", "prose")], [[name, name]])
    return [Heading(name), Paragraph(name), Bullets([name]), table]


@pytest.mark.parametrize("name", NAMES)
def test_markdown_parses_back_to_the_same_text(name):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    inlines = [t for t in parser.parse(to_markdown(blocks_naming(name))) if t.type == "inline"]
    assert {child.type for token in inlines for child in token.children} == {"text"}
    texts = ["".join(child.content for child in token.children) for token in inlines]
    assert texts == [*[printable(name)] * 3, "agent", "said", *[printable(name)] * 2]


@pytest.mark.parametrize("name", NAMES)
def test_a_terminal_shows_a_name_and_obeys_none_of_it(name):
    text = to_terminal(blocks_naming(name), width=100)
    assert text.count(printable(name)) == 5
    assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("width", [20, 50, 80, 200, None])
def test_no_width_cuts_a_name_or_a_number(width):
    cells = ["checkpoint-" + "9" * 40, "人狼知能", "-1,234,567.891", "-1,300,000 to -1,100,000"]
    columns = [
        TableColumn("agent"),
        TableColumn("game"),
        TableColumn("mean", "number"),
        TableColumn("ci", "number"),
    ]
    text = to_terminal([Table(columns, [cells])], width)
    assert all(cell in text for cell in cells)
    if width == 80:
        assert max(map(cell_len, text.splitlines())) <= 80
    if width in (200, None):
        assert len(text.splitlines()) == 3


def test_prose_wraps_and_optional_columns_go_before_a_table_is_stacked():
    columns = [
        TableColumn("agent"),
        TableColumn("why", "prose"),
        TableColumn("extra", optional=True),
    ]
    table = Table(columns, [["a" * 40, "many words " * 9, "x" * 30]])
    lines = to_terminal([table], 80).splitlines()
    assert lines[0].split() == ["agent", "why"]
    assert max(map(len, lines)) <= 80
    assert "".join(lines).count("words") == 9


def test_a_spreadsheet_gets_no_formula_and_keeps_negative_numbers():
    names = ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", 'a,"b"\r\n=1']
    rows = list(csv.reader(io.StringIO(to_csv(["agent", "mean"], [[n, -0.1] for n in names]))))
    assert [row[0] for row in rows[1:]] == [
        *("'=1+1", "'+1", "'-1+1", "'@SUM(A1)", "' =1", "\\t=1", 'a,"b"\\r\\n=1')
    ]
    assert {row[1] for row in rows[1:]} == {"-0.1"}


def test_an_interval_keeps_the_digits_that_tell_its_ends_apart():
    assert with_interval(1000.02, (1000.01, 1000.04)) == ("1,000.02", "1,000.01 to 1,000.04")
    assert with_interval(-1e-5, (-0.5, 0.5)) == ("0.000", "-0.500 to 0.500")


@pytest.mark.parametrize(
    "values", [[0], [5, 5], [-3, -3], [1e-12, 3e-12], [-1e90, 1e90], [0.1, 0.3]]
)
def test_an_axis_holds_its_values_and_labels_them_apart(values):
    scale = Scale.around(values)
    assert all(0 <= scale.at(value) <= 100 for value in values)
    labels = [tick.label for tick in scale.ticks()]
    assert 2 <= len(set(labels)) == len(labels) <= 7
