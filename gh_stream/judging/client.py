"""One request to the LLM server, and what came of it. Only this module holds the key."""

import asyncio
import os
from typing import Any
from urllib.parse import parse_qsl

import openai

from gh_stream.backoff import retry_after_seconds
from gh_stream.config.llm_judge import API_KEY_VARIABLE, JudgeConfig
from gh_stream.errors import ConfigError
from gh_stream.judging.completion import Completion, read_completion

_CONNECT_SECONDS = 5.0
_SHOWN_CHARS = 500
_SHORTEST_SECRET = 8  # shorter keys are stand-ins such as "x", which any reply may hold


class CallError(Exception):
    """The server gave no completion. `status` is None where it gave no response at all."""

    def __init__(self, detail: str, status: int | None = None, retry_after: float = 0.0) -> None:
        super().__init__(detail)
        self.status = status
        self.retry_after = retry_after


class Client:
    def __init__(self, config: JudgeConfig) -> None:
        self._config = config
        self._key = _read_key()
        self._authorization: dict[str, Any] = {
            "Authorization": f"Bearer {self._key}" if self._key else openai.omit
        }
        url, _, query = (config.url or "").partition("?")
        if query and self._key:  # Azure's `api-version`, whose routes look for the key here
            self._authorization = {"Authorization": openai.omit, "api-key": self._key}
        self._openai = openai.AsyncOpenAI(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key="unused",  # with None, the library would send OPENAI_API_KEY to this URL
            default_headers=_no_ambient_headers(),
            max_retries=0,  # its retries would pass by our rate limit and our counts
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )

    async def close(self) -> None:
        await self._openai.close()

    async def complete(self, body: dict[str, Any]) -> Completion:
        try:
            # The library's timeout is for each read, and some gateways drip blanks for ever.
            async with asyncio.timeout(self._config.timeout_seconds):
                response = await self._openai.chat.completions.with_raw_response.create(
                    **body, extra_headers=self._authorization, extra_body=self._config.extra_body
                )
        except TimeoutError:
            seconds = self._config.timeout_seconds
            raise CallError(f"no reply in {seconds:g} s (judge.timeout_seconds)") from None
        except openai.APIConnectionError as error:
            raise CallError(f"no connection: {self._shown(repr(error.__cause__))}") from None
        except openai.APIStatusError as error:
            status, said = error.status_code, self._shown(error.response.text)
            retry_after = retry_after_seconds(error.response.headers.get("retry-after", ""))
            raise CallError(f"HTTP {status}: {said}", status, retry_after) from None
        if completion := read_completion(self._redacted(response.text)):
            return completion
        raise CallError(f"not a chat completion: {self._shown(response.text)}")

    def _redacted(self, text: str) -> str:
        """Servers repeat a key that they refuse."""
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _shown(self, text: str) -> str:
        """The server's words, made fit for one line of a log."""
        line = " ".join(self._redacted(text).split())[:_SHOWN_CHARS]
        return "".join(filter(str.isprintable, line))


def _read_key() -> str:
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{API_KEY_VARIABLE} has a line break or a character outside ASCII")
    return key


def _no_ambient_headers() -> dict[str, Any]:
    """Turn off what the library takes from OPENAI_* variables, which are meant for one vendor."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in custom if ":" in line]
    return dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], openai.omit)
