"""Made-up episodes, and short ways to push them through the stages."""

import json
import math
from types import SimpleNamespace

from gh_stream.config.loading import parse_config
from gh_stream.records.plain import PlainReader
from gh_stream.records.totals import TOTALS
from gh_stream.records.totals_batch import LISTS, NUMBERS, Sum, read_sums
from gh_stream.results import Aggregator, Reporter
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring import Scorer
from gh_stream.state import State

FLAGS = ["hit", "goal_start", "goal_reached", "goal_failed", ["goal_reached", "goal_start"]]


def envelope(steps):
    return PlainReader().read_lines(json.dumps(step).encode() for step in steps)


def episode(match, end=True, outcome=None, agent="a", first=0, **columns):
    """Steps from one list for each field, where None leaves a field out."""
    steps = [
        {"match_id": match, "agent": agent, "step_id": first + i}
        | {field: value for field, value in zip(columns, row, strict=True) if value is not None}
        for i, row in enumerate(zip(*columns.values(), strict=True))
    ]
    if end:
        steps[-1] |= {"terminated": True} | ({"outcome": outcome} if outcome else {})
    return steps


def random_episode(rng, match, length):
    """Every field, with holes, masks, NaN, a wayward clock and flags in runs."""
    kind, spelling = rng.choice(["index", "name", "vector"]), rng.choice(["p", "logit", "chosen"])
    holes, flag_rate, has_lead = (
        rng.choice([0, 0.1]),
        rng.choice([0, 0.02, 0.3]),
        rng.random() < 0.5,
    )

    def action():
        index = rng.randrange(3)
        return {"index": index, "name": "abc"[index], "vector": [index / 2, 1.0]}[kind]

    steps, step_id, clock, chosen, flag, state = [], rng.randrange(9), 0.0, action(), None, [0, 0]
    for _ in range(length):
        step_id += rng.choice([1, 1, 1, 5]) if holes else 1
        clock += rng.choice([0.25, 0.5, 0.5, 1, -0.75])
        chosen = action() if rng.random() < 0.15 else chosen
        flag = rng.choice(FLAGS) if rng.random() < flag_rate else rng.choice([flag, None, None])
        state = [x + rng.choice([0, 0, 0.001, 0.3]) for x in state]
        fields = {
            "timestamp": clock,
            "state": state,
            "action": chosen,
            "optimal_action": action(),
            "reward": rng.randint(-4, 4) / 4,
            "resources": rng.randint(0, 9) + 0.1,
            "event_flag": flag,
        }
        fields |= {
            "p": {"action_prob": [rng.random(), rng.choice([0, 0.4]), 0.3]},
            "logit": {"action_logits": [rng.gauss(0, 2), rng.choice([-math.inf, 0.4]), 0.3]},
            "chosen": {"action_prob": rng.random()},
        }[spelling]
        fields |= {"lead": rng.randint(-9, 9), "potential_reward": rng.random()} if has_lead else {}
        if rng.random() < holes:
            fields[rng.choice(["reward", "timestamp", "resources"])] = rng.choice(
                [math.nan, math.inf]
            )
            fields["state"] = rng.choice([state, [math.nan, 0]])
        fields = {field: value for field, value in fields.items() if rng.random() >= holes}
        steps.append({"match_id": match, "step_id": step_id, **fields})
    steps[-1] |= {"terminated": True, "outcome": rng.choice(["win", "loss", "draw", None])}
    steps[-1] |= {"rank": 1 + length % 3} if length % 4 else {}
    return steps


def with_chances(rng, steps):
    """The steps with a `win_chance` that may start late, have holes, or be out of range."""
    first, holes = rng.choice([0, 0, 7]), rng.choice([0, 0.3])
    return [
        step | {"win_chance": rng.randint(-1, 21) / 20}
        if i >= first and rng.random() >= holes
        else step
        for i, step in enumerate(steps)
    ]


def interleave(rng, episodes):
    turns = [index for index, steps in enumerate(episodes) for _ in steps]
    rng.shuffle(turns)
    queues = [iter(steps) for steps in episodes]
    return [next(queues[turn]) for turn in turns]


def chunks(rng, items, most):
    while items:
        size = rng.randint(1, most)
        yield items[:size]
        items = items[size:]


def rows_of(totals):
    """Each episode's totals by themselves, in a form that is the same in any batch."""
    for batch in totals.batches:
        for at, (key, numbers) in enumerate(zip(batch.episodes, batch.read_numbers(), strict=True)):
            row = {
                name: x if x == x else None
                for name, x in zip(NUMBERS.names, numbers.tolist(), strict=True)
            }
            row["fields"] = (batch.field_sets or [()])[row.pop("field_set")]
            row |= {name: values[at] for name in LISTS if (values := getattr(batch, name))}
            sums = {name: read_sums(data)[at] for name, data in batch.sums.items()}
            row["sums"] = {name: own.tobytes() for name, own in sums.items() if own[Sum.WEIGHT]}
            yield SimpleNamespace(episode=key, **row)


def score_batches(config, batches, restart=False):
    """Every window by its id, and each episode's last totals. A batch is a list of envelopes."""
    state, stored = State(), {}
    scorer = Scorer(config, state)
    windows, totals = {}, {}
    for batch in batches:
        scored = scorer.apply(batch)
        assert not scored.dead_letters
        for window in (w for scores in scored.scores.windows for w in scores.windows()):
            place = (window.episode.match_id, window.horizon, window.start)
            assert place not in windows
            windows[place] = window
        totals |= {(entry.episode, entry.block): entry for entry in rows_of(scored.totals)}
        if restart:
            state = reopened(state, stored)
            scorer = Scorer(config, state)
    return windows, totals


def reopened(state, stored):
    """A new state, as a driver would load it after storing each change in `stored`."""
    for key, value in state.changes().items():
        if value is None:
            del stored[key]
        else:
            stored[key] = value
    return State(stored)


def windows_of(steps, **horizon):
    config = parse_config([{"name": "h", **horizon}])
    return list(score_batches(config, [[envelope(steps)]])[0].values())


def report_of(steps, **config):
    return run_stages([envelope(steps)], parse_config(config)).report


def row_of(report, metric, agent="a", role=""):
    (row,) = (r for r in report.rows if (r.metric, r.agent, r.role) == (metric, agent, role))
    return row


class Pipeline:
    """SCORE and AGGREGATE as a live driver runs them, with a clock and restarts to order."""

    def __init__(self, reorder_seconds=0.0, **config):
        self._reorder_seconds = reorder_seconds
        self.config = parse_config(config)
        self.states, self._stored = [State(), State()], [{}, {}]
        self.published, self.dead_letters = [], []
        self.restart()

    def restart(self, config=None):
        self.config = config or self.config
        self.states = list(map(reopened, self.states, self._stored))
        self.scorer = Scorer(self.config, self.states[0], reorder_seconds=self._reorder_seconds)
        self.aggregator = Aggregator(self.config, self.states[1])
        return self

    def send(self, steps):
        return self.deliver(envelope(steps))

    def deliver(self, envelope):
        return self._publish(self.scorer.apply([envelope]))

    def wait(self, seconds):
        self._publish(self.scorer.pass_time(seconds))
        self.aggregator.pass_time(seconds)
        return self

    def report(self):
        return Reporter(self.config).report(self.aggregator.results())

    def _publish(self, scored):
        self.published.append(TOTALS.decode(TOTALS.encode(scored.totals)))
        self.aggregator.apply(self.published[-1])
        self.dead_letters += scored.dead_letters
        return self
