"""A stand-in for `POST /v1/steps` that can be made to fail, and a way to read what was recorded."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gh_stream.records.envelope import decode_envelope
from gh_stream.records.frame import episode_facts
from gh_stream.records.plain import PlainReader


class Sink:
    """Stores envelopes. It gives each of `replies` first, then `status` for good."""

    def __init__(self, port=0):
        self.envelopes, self.requests = [], []
        self.replies = deque()  # of (status, headers)
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        sink = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                sink.requests.append((time.monotonic(), self.path, self.headers))
                sink.answering.wait()
                status, headers = sink.replies.popleft() if sink.replies else (sink.status, {})
                if status == 200:
                    sink.envelopes.append(decode_envelope(body))
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def episodes(self):
        return episodes_of(self.envelopes)

    @property
    def steps(self):
        return sum(envelope.steps for envelope in self.envelopes)

    @property
    def reasons(self):
        return [each.reason for envelope in self.envelopes for each in envelope.rejections]

    @property
    def records(self):
        return [each for envelope in self.envelopes for each in envelope.match_records]


@dataclass
class Recorded:
    key: object
    labels: tuple  # opponent, role, seed
    steps: list = field(default_factory=list)  # each a dict of columns, `step_id` and `flags`
    end: str | None = None
    outcome: str | None = None
    facts: dict = field(default_factory=dict, compare=False)  # such as team, labels and rank

    def __getitem__(self, column):
        return [step.get(column) for step in self.steps]


def episodes_of(envelopes):
    """Each episode in order of appearance, however its steps were framed."""
    found = {}
    for frame in (frame for envelope in list(envelopes) for frame in envelope.all_frames()):
        labels = frame.opponent, frame.role, frame.seed
        episode = found.setdefault(frame.episode, Recorded(frame.episode, labels))
        assert episode.end is None, f"{frame.episode} goes on after its end"
        columns = {name: values.tolist() for name, values in frame.arrays().items()}
        for row, step_id in enumerate(frame.ids().tolist()):
            step = {name: values[row] for name, values in columns.items() if _given(values[row])}
            flags = sorted(name for name, rows in frame.flags.items() if row in rows)
            episode.steps.append(step | {"step_id": step_id, "flags": flags})
        episode.facts |= episode_facts([frame])
        episode.end, episode.outcome = frame.end, frame.outcome or episode.outcome
    return list(found.values())


def read_recording(path):
    return PlainReader().read(path.read_bytes())


def _given(value):
    first = value[0] if isinstance(value, list) else value
    return first == first
