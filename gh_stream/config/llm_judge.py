"""`judge`: the LLM server, and how many decisions it gets."""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, urlsplit

import msgspec

from gh_stream.config.rubrics import RUBRICS
from gh_stream.config.section import Count, Section, Share
from gh_stream.records.identity import stable_hash

API_KEY_VARIABLE = "GH_STREAM_JUDGE_API_KEY"
PANEL_SIZE = 3

ResponseFormat = Literal["json_schema", "json_object", "text"]  # from the strictest down

_Criterion = Annotated[str, msgspec.Meta(pattern=r"^\w[\w -]{0,39}$")]
_Question = Annotated[str, msgspec.Meta(min_length=1, max_length=1_000)]
_Rubric = Annotated[dict[_Criterion, _Question], msgspec.Meta(min_length=1, max_length=12)]
_PromptBytes = Annotated[int, msgspec.Meta(ge=3_000, le=1_000_000)]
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
    max_prompt_bytes: _PromptBytes = 5_000
    extra_body: dict[str, Any] = {}  # added to every request: `temperature`, `max_tokens`, ...
    cache: str | None = None  # the SQLite file of stored verdicts
    cache_days: Annotated[float, msgspec.Meta(gt=0)] = 90.0
    audit: Share = 0.025  # the chance that a confident decision is judged; capped at `budget`
    rubric: _Rubric | str | None = None  # questions by criterion, or the name of a shipped rubric
    match_budget: Share = 1.0  # with a rubric, a match's chance of a review
    max_match_bytes: _PromptBytes = 120_000
    experts: Literal["default", "rubric"] = "default"  # what single decisions are scored on
    response_format: ResponseFormat = "json_schema"  # the strictest that is tried
    # These three are for finished logs.
    calls: Count | None = None  # to spend in all, in place of the budgets
    requests: str | None = None  # files in the OpenAI Batch format, in place of a server
    replies: str | None = None

    @property
    def is_on(self) -> bool:
        return bool(self.url or self.requests or self.replies)

    @property
    def criteria(self) -> dict[str, str]:
        return RUBRICS[self.rubric] if isinstance(self.rubric, str) else self.rubric or {}

    @property
    def reviews_matches(self) -> bool:
        return self.is_on and self.rubric is not None and self.match_budget > 0

    @property
    def match_prompt_bytes(self) -> int:
        return max(self.max_match_bytes, self.max_prompt_bytes)

    def __post_init__(self) -> None:
        if isinstance(self.rubric, str) and self.rubric not in RUBRICS:
            raise ValueError(
                f"there is no rubric {self.rubric[:40]!r}: use {', '.join(RUBRICS)}, or set "
                "judge.rubric to a mapping of criteria to questions"
            )
        if "score" in self.criteria:
            raise ValueError("a criterion can't be called `score`: that is the mean of them all")
        if self.experts == "rubric" and self.rubric is None:
            raise ValueError("`experts: rubric` needs a `rubric`")
        if self.requests and Path(self.requests).resolve() == Path(self.replies or "").resolve():
            raise ValueError("the requests would overwrite the replies: give two files")
        if ours := sorted(_OUR_REQUEST_FIELDS & self.extra_body.keys()):
            raise ValueError(f"extra_body can't set `{ours[0]}`: gh-stream sets it")
        if self.url is None:
            return
        _check_url(self.url)
        if self.model is None:
            raise ValueError("a judge needs a model: set judge.model or --judge-model")


def rubric_hash(criteria: dict[str, str]) -> str:
    """Figures of two rubrics never mix."""
    return f"{stable_hash(sorted(criteria.items())):016x}"


def _check_url(url: str) -> None:
    # The messages leave the URL out, since a wrong one may hold a key.
    if not _is_http_url(url):
        raise ValueError("the judge's URL must look like http://127.0.0.1:8080/v1")
    address = urlsplit(url)
    query = parse_qs(address.query, keep_blank_values=True).keys() - {"api-version"}  # Azure's
    if "@" in address.netloc or query or address.fragment:
        raise ValueError(
            "the judge's URL can't hold a password or a query other than api-version: "
            f"put the key in {API_KEY_VARIABLE}"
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
