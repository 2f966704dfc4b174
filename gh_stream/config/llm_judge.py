"""`judge`: the LLM server, and how many decisions it gets."""

from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec

from gh_stream.config.section import Section, Share

API_KEY_VARIABLE = "GH_STREAM_JUDGE_API_KEY"
PANEL_SIZE = 3

_Model = Annotated[str, msgspec.Meta(min_length=1)]
_OUR_REQUEST_FIELDS = frozenset({"messages", "model", "response_format", "stream"})


class JudgeConfig(Section):
    url: str | None = None  # with none, nothing is called
    model: _Model | None = None
    # They take the panel's seats in turn. With none, `model` takes all three.
    panel_models: Annotated[list[_Model], msgspec.Meta(max_length=PANEL_SIZE)] = []
    budget: Share = 0.05
    panel_budget: Share = 0.01
    concurrency: Annotated[int, msgspec.Meta(ge=1, le=256)] = 4
    calls_per_minute: Annotated[float, msgspec.Meta(gt=0)] | None = None
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 60.0
    # The default leaves room for the reply in a context of 2,048 tokens.
    max_prompt_bytes: Annotated[int, msgspec.Meta(ge=3_000, le=1_000_000)] = 5_000
    extra_body: dict[str, Any] = {}  # added to every request: `temperature`, `max_tokens`, ...
    cache: str | None = None  # the SQLite file of stored verdicts
    cache_days: Annotated[float, msgspec.Meta(gt=0)] = 90.0

    def __post_init__(self) -> None:
        if ours := sorted(_OUR_REQUEST_FIELDS & self.extra_body.keys()):
            raise ValueError(f"extra_body can't set `{ours[0]}`: gh-stream sets it")
        if self.url is None:
            return
        _check_url(self.url)
        if self.model is None:
            raise ValueError("a judge needs a model: set judge.model or --judge-model")


def _check_url(url: str) -> None:
    # The messages leave the URL out, since a wrong one may hold a key.
    if not _is_http_url(url):
        raise ValueError("the judge's URL must look like http://127.0.0.1:8080/v1")
    address = urlsplit(url)
    if "@" in address.netloc or address.query or address.fragment:
        raise ValueError(
            f"the judge's URL can't hold a password or a query: put the key in {API_KEY_VARIABLE}"
        )
    if address.path.rstrip("/").endswith("/chat/completions"):
        raise ValueError("give the judge's URL without /chat/completions")


def _is_http_url(url: str) -> bool:
    try:
        address = urlsplit(url)
        has_host = bool(address.hostname) and address.port != 0
    except ValueError:
        return False
    return has_host and address.scheme in ("http", "https") and url.isprintable() and " " not in url
