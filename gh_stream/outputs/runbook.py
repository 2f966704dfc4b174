"""The runbook as a page, so that an alert's link opens wherever the live page does."""

from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markupsafe import Markup

from gh_stream.outputs.html import asset, render


@cache
def runbook_html() -> str:
    """Each heading has the anchor that it has in the manual. Links to other pages become text."""
    markdown = MarkdownIt("js-default")
    tokens = markdown.parse(asset("runbook.md"))
    for token, text in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", text.content.lower().replace(" ", "-"))
        for link in token.children or ():
            if link.type == "link_open" and not str(link.attrGet("href")).startswith("#"):
                link.attrs.clear()
    body = markdown.renderer.render(tokens, markdown.options, {})
    return render("runbook.html", title="Runbook", body=Markup(body))
