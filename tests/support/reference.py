"""Windows and metrics the slow, obvious way: whole episodes, plain lists, no shared code."""

import math
import statistics
from itertools import accumulate, pairwise

OUTCOMES = {"win", "loss", "draw"}


def flags(step):
    raised = step.get("event_flag") or []
    return {raised} if isinstance(raised, str) else set(raised)


def new_flags(steps, i):
    return flags(steps[i]) - (flags(steps[i - 1]) if i else set())


def number(step, field):
    value = step.get(field)
    return value if value is not None and math.isfinite(value) else None


def events(steps, horizon):
    """Each event's start and stop, and whether a flag or nothing at all ended it."""
    if "events" in horizon:
        found, start = [], None
        for i, step in enumerate(steps):
            if start is None and flags(step) & set(horizon["events"]["start"]):
                start = i
            if start is not None and flags(step) & set(horizon["events"]["end"]):
                found.append((start, i + 1, True))
                start = None
        return found + ([] if start is None else [(start, len(steps), False)])
    opens = [i for i in range(1, len(steps)) if new_flags(steps, i)]
    cuts = [0, *([] if horizon.get("strategy") == "equal" else opens), len(steps)]
    return [(start, stop, True) for start, stop in pairwise(cuts)]


def windows(steps, horizon):
    keep_tail = horizon.get("tail", "keep") == "keep"
    if horizon.get("strategy") == "event":
        return [(a, b) for a, b, whole in events(steps, horizon) if whole or keep_tail]
    if horizon["length"] == "full":
        return [(0, len(steps))]
    length, stride = horizon["length"], horizon.get("stride", horizon["length"])
    found = []
    for start, stop, _ in events(steps, horizon):
        covered = start
        while start + length <= stop:
            found.append((start, start + length))
            covered, start = start + length, start + stride
        if keep_tail and max(covered, start) < stop:
            found.append((max(covered, start), stop))
    return found


def distribution(step):
    weights = step.get("action_prob")
    if not isinstance(weights, list) and (logits := step.get("action_logits")):
        weights = [math.exp(logit) for logit in logits]
    if isinstance(weights, list) and all(map(math.isfinite, weights)) and sum(weights) > 0:
        return [weight / sum(weights) for weight in weights]
    return None


def changed_action(steps, i):
    earlier = [step["action"] for step in steps[:i] if "action" in step]
    return bool(earlier) and "action" in steps[i] and steps[i]["action"] != earlier[-1]


def action_delay(steps, i, cap=10):
    if not new_flags(steps, i) - OUTCOMES or "action" not in steps[i] or i == len(steps) - 1:
        return None
    ahead = range(i, min(i + cap, len(steps)))
    return next((j - i for j in ahead if changed_action(steps, j)), cap)


def change(steps, i, field):
    if i < 1 or None in (number(steps[i], field), number(steps[i - 1], field)):
        return None
    return steps[i][field] - steps[i - 1][field]


def decision_latency(steps, i):
    gap, before = change(steps, i, "timestamp"), change(steps, i - 1, "timestamp")
    if gap is None or gap < 0 or (before is not None and before < 0 <= before + gap):
        return None
    after = change(steps, i + 1, "timestamp") if i + 1 < len(steps) else None
    is_suspect = (before is None or gap > 10 * before) and after is not None
    if is_suspect and (-gap <= after < -gap / 2 or (after >= 0 and gap > max(1800, 1000 * after))):
        return None
    return None if before is not None and gap > max(1800, 1000 * abs(before)) else gap


def action_deviation(steps, i):
    action, optimal = steps[i].get("action"), steps[i].get("optimal_action")
    if action is None or optimal is None:
        return None
    return math.dist(action, optimal) if isinstance(action, list) else float(action != optimal)


def decision_entropy(steps, i):
    shares = distribution(steps[i])
    return shares and -sum(p * math.log(p) for p in shares if p)


def action_confidence(steps, i):
    if isinstance(steps[i].get("action_prob"), float):
        return steps[i]["action_prob"]
    shares, action = distribution(steps[i]), steps[i].get("action")
    return shares[action] if shares and isinstance(action, int) else None


def reward_rate(steps, i):
    return number(steps[i], "potential_reward" if "potential_reward" in steps[i] else "reward")


def idle_ratio(steps, i):
    now, before = steps[i].get("state"), steps[i - 1].get("state") if i else None
    if not now or not before or not all(map(math.isfinite, now + before)):
        return None
    return float(all(abs(a - b) < 0.01 for a, b in zip(now, before, strict=True)))


def goal_rate(steps, start, stop):
    decided, is_open = [], False
    for i, step in enumerate(steps):
        begins = "goal_start" in new_flags(steps, i)
        closes = flags(step) & {"goal_reached", "goal_failed"}
        if is_open and (begins or closes):
            decided.append((i, "goal_reached" in closes))
            is_open = begins
        elif begins and closes:
            decided.append((i, "goal_reached" in closes))
        elif begins:
            is_open = True
    if is_open:
        decided.append((len(steps) - 1, False))
    return mean([reached for i, reached in decided if start <= i < stop])


def resource_efficiency(steps, start, stop):
    levels = [
        (i, s["resources"]) for i, s in enumerate(steps) if number(s, "resources") is not None
    ]
    spent = sum(max(a - b, 0) for (_, a), (i, b) in pairwise(levels) if start <= i < stop)
    rewards = known(steps[start:stop], "reward")
    return (sum(rewards) / spent, spent) if spent and rewards else None


def edit_distance(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y)))
    return row[-1]


def sequence_coherence(steps, start, stop):
    actions = [step["action"] for step in steps[start:stop] if "action" in step]
    if not (half := len(actions) // 2):
        return None
    return 1 - edit_distance(actions[:half], actions[half : 2 * half]) / half, len(actions)


def resource_smoothness(steps, start, stop):
    changes = [c for i in range(start, stop) if (c := change(steps, i, "resources")) is not None]
    if len(changes) < 2 or not any(changes):
        return None
    return 1 / (1 + statistics.pstdev(changes) / statistics.fmean(map(abs, changes))), 1


def recovery_ability(steps, start, stop):
    steps = steps[start:stop]
    curve = known(steps, "lead") or list(accumulate(known(steps, "reward")))
    if not curve or (low := min(curve)) >= 0:
        return None
    return float(max(curve[curve.index(low) :]) - low > 0.3 * -low + 1e-9), 1


def chances(steps):
    """Before each step, and last the result."""
    held = [None]
    for step in steps:
        is_given = number(step, "win_chance") is not None and 0 <= step["win_chance"] <= 1
        held.append(step["win_chance"] if is_given else held[-1])
    return [*held[1:], {"win": 1, "draw": 0.5, "loss": 0}.get(steps[-1].get("outcome"))]


def swings(steps, start, stop):
    return [pair for pair in pairwise(chances(steps)[start : stop + 1]) if None not in pair]


def win_chance_added(steps, start, stop):
    pairs = swings(steps, start, stop)
    return (pairs[-1][1] - pairs[0][0], 1) if pairs else None


def blunder_rate(steps, start, stop):
    return mean([round(a - b, 6) > 0.15 for a, b in swings(steps, start, stop) if a > 0.15])


def conversion_rate(steps, start, stop):
    *before, result = chances(steps)
    was_sure = any(chance is not None and chance >= 0.9 for chance in before)
    return (float(result == 1), 1) if was_sure and result is not None else None


def known(steps, field):
    return [step[field] for step in steps if number(step, field) is not None]


def mean(values):
    values = [value for value in values if value is not None]
    return (statistics.fmean(values), len(values)) if values else None


def by_step(function):
    return lambda steps, start, stop: mean([function(steps, i) for i in range(start, stop)])


def by_outcome(**points):
    return lambda steps, start, stop: mean([points.get(steps[-1].get("outcome"))])


METRICS = {
    "action_delay": by_step(action_delay),
    "decision_latency": by_step(decision_latency),
    "action_deviation": by_step(action_deviation),
    "decision_entropy": by_step(decision_entropy),
    "action_confidence": by_step(action_confidence),
    "reward_rate": by_step(reward_rate),
    "idle_ratio": by_step(idle_ratio),
    "goal_rate": goal_rate,
    "resource_efficiency": resource_efficiency,
    "sequence_coherence": sequence_coherence,
    "resource_smoothness": resource_smoothness,
    "recovery_ability": recovery_ability,
    "win_chance_added": win_chance_added,
    "blunder_rate": blunder_rate,
    "conversion_rate": conversion_rate,
    "win_rate": by_outcome(win=1, draw=0, loss=0),
    "match_score": by_outcome(win=1, draw=0.5, loss=0),
    "episode_return": lambda s, *_: (sum(known(s, "reward")), 1) if known(s, "reward") else None,
    "rank": lambda steps, *_: (steps[-1]["rank"], 1) if "rank" in steps[-1] else None,
    "episode_length": lambda steps, *_: (len(steps), 1),
}


def score(steps, horizon):
    """For each window that has any value, by start and length: each metric's value and weight."""
    scored = {}
    for start, stop in windows(steps, horizon):
        scores = {name: METRICS[name](steps, start, stop) for name in horizon["metrics"]}
        if scores := {name: pair for name, pair in scores.items() if pair}:
            scored[start, stop - start] = scores
    return scored
