"""An OpenAI-compatible server on loopback, for injecting faults. It judges nothing.

    with FakeJudge(default=scored(80)) as server:       # server.url, server.requests
        server.script(status(429, retry_after=1), HANG)  # the next two replies
        server.down(); server.up()

A reply is a Reply, HANG, or a function from a Request to either.
"""

import json
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import DecisionScore, Review, ScoredDecision

HANG = object()  # no reply, until `release()` or `down()` drops the connection


@dataclass
class Reply:
    body: str
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    body: dict
    headers: dict  # names in lower case
    at: float  # time.monotonic()
    query: str = ""

    @property
    def model(self):
        return self.body["model"]

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def format(self):
        return self.body.get("response_format", {}).get("type")


def opinions(strategy, logic=None, persuasion=None):
    """A verdict's JSON. One score, on 0 to 100, stands for all three."""
    scores = {"strategy": strategy, "logic": logic, "persuasion": persuasion}
    remarks = {"reason": "why", "strengths": ["good"], "weaknesses": ["bad"], "advice": "do"}
    return json.dumps(
        {
            expert: {"score": strategy if score is None else score, **remarks}
            for expert, score in scores.items()
        }
    )


def said(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 300, "completion_tokens": 40}
    return Reply(json.dumps({"object": "chat.completion", "choices": [choice], "usage": usage}))


def scored(*scores):
    return said(opinions(*scores))


def status(code, message="fault", retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Reply(json.dumps({"error": {"message": message}}), code, headers)


def review(number=0, panel=False, **fields):
    """A drawn vote. Its prompt differs by `number`, unless `choice` is given."""
    decision = ScoredDecision(
        id=f"decision-{number}",
        episode=EpisodeKey("werewolf", "run", "match", "agent-under-test", "Ann"),
        metric="vote_score",
        role="villager",
        day=1,
        summary="votes",
        score=DecisionScore(overall=0.413, correctness=0.35, impact=0.9),
    )
    defaults = {
        "rules_of_game": "Werewolf: the village wins once it has voted out every wolf.",
        "public_record": ["Bo: I am the seer, and Cy is a wolf.", "Cy: Bo is lying."],
        "own_knowledge": ["You are Ann, a villager."],
        "choice": f"Ann votes for player {number}.",
    }
    return Review(
        decision=decision, light_chance=1, panel_chance=1 if panel else None, **defaults | fields
    )


class FakeJudge:
    def __init__(self, default=None, port=0):
        self.default = default or scored(80)
        self.port = port
        self.requests = []
        self.hanging = 0  # requests that hang now
        self._script = deque()
        self._changed = threading.Condition()
        self._releases = 0
        self._connections = set()
        self._server = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        self.up()
        return self

    def __exit__(self, *_):
        self.down()

    def script(self, *replies):
        """Use these for the next requests, one each, and then `default` again."""
        self._script.extend(replies)

    def up(self):
        """Listen, on the same port as before."""
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.judge = self
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def down(self):
        """Refuse new connections and cut the open ones, as a killed server does."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.release()

    def release(self):
        with self._changed:
            self._releases += 1
            self._changed.notify_all()

    def _reply_to(self, request):
        with self._changed:
            self.requests.append(request)
            reply = self._script.popleft() if self._script else self.default
            releases = self._releases
        reply = reply(request) if callable(reply) else reply
        if reply is HANG:
            with self._changed:
                self.hanging += 1
                self._changed.wait_for(lambda: self._releases > releases)
                self.hanging -= 1
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def process_request(self, request, client_address):
        self.judge._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.judge._connections.discard(request)
        super().shutdown_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, json.JSONDecodeError):  # the client went away in mid-request
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        path, _, query = self.path.partition("?")
        if path == "/v1/chat/completions":
            reply = self.server.judge._reply_to(Request(body, headers, time.monotonic(), query))
        else:
            reply = status(404, "no such path")
        if reply is HANG:
            self.close_connection = True
            return
        content = reply.body.encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
