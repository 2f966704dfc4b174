"""One request to the LLM server, and what came of it. Only this module holds the key."""

import asyncio
import os
from typing import Any

import msgspec
import openai

from gh_stream.backoff import retry_after_seconds
from gh_stream.config.llm_judge import API_KEY_VARIABLE, JudgeConfig
from gh_stream.errors import ConfigError
from gh_stream.judging.prompt import Prompt

_CONNECT_SECONDS = 5.0
_SHOWN_CHARS = 300
_SHORTEST_SECRET = 8  # shorter keys are stand-ins such as "x", which any reply may hold


class CallError(Exception):
    """The server gave no completion. `status` is None where it gave no response at all."""

    def __init__(self, detail: str, status: int | None = None, retry_after: float = 0.0) -> None:
        super().__init__(detail)
        self.status = status
        self.retry_after = retry_after


class _Part(msgspec.Struct):
    type: str = ""
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Body(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class Completion(msgspec.Struct):
    text: str
    refused: bool
    cut_off: bool
    prompt_tokens: int
    completion_tokens: int


class Client:
    def __init__(self, config: JudgeConfig) -> None:
        self._config = config
        self._key = _read_key()
        self._authorization: dict[str, Any] = {
            "Authorization": f"Bearer {self._key}" if self._key else openai.omit
        }
        self._openai = openai.AsyncOpenAI(
            base_url=config.url,
            api_key="unused",  # with None, the library would send OPENAI_API_KEY to this URL
            default_headers=_no_ambient_headers(),
            max_retries=0,  # its retries would pass by our rate limit and our counts
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )

    async def close(self) -> None:
        await self._openai.close()

    async def complete(self, model: str, prompt: Prompt, response_format: Any) -> Completion:
        try:
            # The library's timeout is for each read, and some gateways drip blanks for ever.
            async with asyncio.timeout(self._config.timeout_seconds):
                response = await self._openai.chat.completions.with_raw_response.create(
                    model=model,
                    messages=[
                        {"role": "system", "content": prompt.system},
                        {"role": "user", "content": prompt.user},
                    ],
                    response_format=response_format or openai.omit,
                    extra_headers=self._authorization,
                    extra_body=self._config.extra_body,
                )
        except TimeoutError:
            seconds = self._config.timeout_seconds
            raise CallError(f"no reply in {seconds:g} s (judge.timeout_seconds)") from None
        except openai.APIConnectionError as error:
            raise CallError(f"no connection: {self._shown(repr(error.__cause__))}") from None
        except openai.APIStatusError as error:
            status, body = error.status_code, self._shown(error.response.text)
            retry_after = retry_after_seconds(error.response.headers.get("retry-after", ""))
            raise CallError(f"HTTP {status}: {body}", status, retry_after) from None
        return self._read(response.text)

    def _read(self, text: str) -> Completion:
        try:
            body = msgspec.json.decode(self._redacted(text), type=_Body)
        except (msgspec.DecodeError, RecursionError):
            # A gateway's error under status 200, or a web page at a wrong URL.
            raise CallError(f"not a chat completion: {self._shown(text)}") from None
        choice = body.choices[0] if body.choices else _Choice()
        message, usage = choice.message or _Message(), body.usage or _Usage()
        content = message.content or ""
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type == "text")
        return Completion(
            text=content,
            refused=bool(message.refusal) or choice.finish_reason == "content_filter",
            cut_off=choice.finish_reason == "length",
            prompt_tokens=max(usage.prompt_tokens or 0, 0),
            completion_tokens=max(usage.completion_tokens or 0, 0),
        )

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
