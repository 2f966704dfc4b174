"""Results to stdout."""

from collections.abc import Sequence
from html import escape

import click
import msgspec

from gh_stream.outputs.document import Block


class Shown:
    """A result that prints as its text, and that a notebook shows as its page."""

    def format(self, output_format: str) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.format("table")

    def _repr_html_(self) -> str:
        # A frame keeps the page's style apart from the notebook's, and its sandbox runs no script.
        # Its links must name the frame, or they would load the notebook into it.
        page = escape(self.format("html").replace('href="#', 'href="about:srcdoc#'))
        style = "width: 100%; height: 640px; border: 0; resize: vertical"
        return f'<iframe sandbox title="gh-stream" style="{style}" srcdoc="{page}"></iframe>'


def format_blocks(output_format: str, title: str, blocks: Sequence[Block]) -> str:
    """As `table`, `markdown` or `html`. Each writer's library is imported only if it is used."""
    if output_format == "html":
        from gh_stream.outputs.html import to_html

        return to_html(title, blocks)
    if output_format == "markdown":
        from gh_stream.outputs.markdown import to_markdown

        return to_markdown(blocks)
    from gh_stream.outputs.terminal import to_terminal

    return to_terminal(blocks)


def to_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode() + "\n"


def write(text: str) -> None:
    """As UTF-8, whatever the locale: names may be in any script."""
    click.echo(text.encode(), nl=False)
