"""HTML from templates that escape every value."""

import re
from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from gh_stream.outputs import details, headline, league, learning, numbers, plots
from gh_stream.outputs.document import Block, printable
from gh_stream.outputs.match_links import match_link
from gh_stream.outputs.page_links import anchor
from gh_stream.outputs.row_tables import TOO_FEW, row_notes
from gh_stream.outputs.stretches import play_link

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_RIGHT_TO_LEFT = re.compile(f"{_LETTER}(?:[ _-]?{_LETTER})*")


def to_html(title: str, blocks: Iterable[Block]) -> str:
    """One file that needs no other."""
    return render("document.html", title=title, blocks=blocks)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def asset(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


def _inline_style() -> str:
    return asset("style.css") + asset("match.css")


def _style_hash() -> str:
    """What lets a file's Content-Security-Policy allow its own style and no other."""
    return b64encode(sha256(_inline_style().encode()).digest()).decode()


def _prose(text: object) -> Markup:
    """A sentence of ours, with the names in its backticks set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(_isolated(str(text)))))


def _isolated(text: str) -> Markup:
    """Text in which a name that reads from right to left can't reorder the words around it."""
    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(_as_text(text)))))


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        anchor=anchor,
        asset=asset,
        drop_sentence=headline.drop_sentence,
        parts=details,
        verdict_line=headline.verdict_line,
        verdict_reason=headline.verdict_reason,
        curve_chart=plots.curve_chart,
        inline_style=_inline_style,
        interval_scale=plots.interval_scale,
        learning_chart=plots.learning_chart,
        learning_sentence=learning.learning_sentence,
        learning_table=learning.curve_table,
        match_link=match_link,
        rating_chart=plots.rating_chart,
        rating_table=league.rating_table,
        play_link=play_link,
        style_hash=_style_hash,
        too_few=TOO_FEW,
    )
    environment.filters.update(
        ago=numbers.ago,
        clock=numbers.clock,
        decimals_for=numbers.decimals_for,
        counted=numbers.counted,
        decimals=numbers.shared_decimals,
        with_interval=numbers.with_interval,
        estimates=lambda rows: [(row.mean, row.ci) for row in rows],
        notes=lambda rows: row_notes(rows, "agent"),
        isolated=_isolated,
        kind=lambda block: type(block).__name__,
        number=numbers.number,
        percent=numbers.percent,
        prose=_prose,
        span=numbers.span,
        thousands="{:,}".format,
    )
    return environment
