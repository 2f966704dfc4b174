"""What a failed request means, when to say so, and when to stop waiting."""

import logging
import re
import time
from enum import Enum, auto

from gh_stream.config.llm_judge import API_KEY_VARIABLE
from gh_stream.errors import ConfigError
from gh_stream.judging.client import CallError

log = logging.getLogger(__name__)

_LOG_EVERY_SECONDS = 60.0
_RATE_WINDOW_SECONDS = 65.0  # vendors count by the minute, so a 429 can last that long

# Servers share no error codes for these two, only words.
_ABOUT_FORMAT = re.compile(r"response.format|json.schema|json.object|grammar|structured", re.I)
_ABOUT_LENGTH = re.compile(
    r"context.(length|size|window)|too (long|large|many tokens)"
    r"|maximum model length|max_tokens must be at least"  # vLLM
    r"|exceeds the maximum number of tokens"  # Gemini
    r"|reduce the length",  # Groq
    re.I,
)


class Trouble(Enum):
    UNAVAILABLE = auto()
    RATE_LIMITED = auto()
    MISCONFIGURED = auto()
    FORMAT = auto()  # the server does not take this `response_format`
    LENGTH = auto()  # the prompt does not fit the model
    REFUSED = auto()  # with no cause that we know: it may be this text, or every request


def classify(error: CallError) -> Trouble:
    status = error.status
    if status == 429:
        is_unpaid = "insufficient_quota" in str(error)  # no wait mends that
        return Trouble.MISCONFIGURED if is_unpaid else Trouble.RATE_LIMITED
    # Some servers answer a request that they can't validate with 500.
    if status in (400, 422, 500, 501) and _ABOUT_FORMAT.search(str(error)):
        return Trouble.FORMAT
    if status is None or status in (408, 409, 425) or status >= 500:
        return Trouble.UNAVAILABLE
    if status == 413 or (status in (400, 422) and _ABOUT_LENGTH.search(str(error))):
        return Trouble.LENGTH
    return Trouble.REFUSED if status in (400, 403, 422) else Trouble.MISCONFIGURED


class GaveUpError(Exception):
    """The server kept failing for longer than the caller would wait."""


class Outage:
    """The time since the server last replied. With no `patience_seconds`, it is waited out."""

    def __init__(self, url: str, patience_seconds: float | None) -> None:
        self.cause = ""
        self._url = url
        self._patience_seconds = patience_seconds
        self._began: float | None = None
        self._logged: dict[Trouble, float] = {}

    def end(self) -> None:
        self._began, self.cause = None, ""

    def note(self, trouble: Trouble, error: CallError, model: str) -> None:
        """Log a failure now and then, or raise where the caller would wait no longer."""
        now = time.monotonic()
        self._began = self._began or now
        if trouble is Trouble.MISCONFIGURED:
            level = logging.ERROR
            message = (
                f"the judge at {self._url} refuses requests for {model!r}: check its URL "
                "(up to /v1), the model's name, the account's credit, judge.extra_body and "
                f"{API_KEY_VARIABLE}. {error}"
            )
            if self._patience_seconds is not None:
                raise ConfigError(message) from None
        else:
            level = logging.WARNING
            message = f"the judge at {self._url} is not answering for {model!r}: {error}"
            if self._out_of_patience(trouble, now - self._began, error.retry_after):
                raise GaveUpError(message) from None
        self.cause = message
        if trouble not in self._logged or now - self._logged[trouble] >= _LOG_EVERY_SECONDS:
            self._logged[trouble] = now
            log.log(level, "decisions wait, since %s", message)

    def _out_of_patience(self, trouble: Trouble, waited: float, retry_after: float) -> bool:
        if self._patience_seconds is None:
            return False
        longest = max(self._patience_seconds, _RATE_WINDOW_SECONDS)
        patience = longest if trouble is Trouble.RATE_LIMITED else self._patience_seconds
        return waited >= patience or retry_after > longest
