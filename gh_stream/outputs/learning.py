"""Learning curves in words and tables."""

from collections.abc import Iterator, Sequence

from gh_stream.analysis.learning.curves import LearningCurve, LearningEvent
from gh_stream.outputs.document import Block, Heading, Paragraph, Table, TableColumn
from gh_stream.outputs.numbers import counted, number, shared_decimals, span, with_interval

_COLLAPSES_SAID = 3
_LEARNERS_NAMED = 5


def learning_headline(curve: LearningCurve) -> str:
    """What became of the learner. It has no full stop."""
    name, first, last = curve.agent, curve.points[0], curve.points[-1]
    falls = [event for event in curve.events if event.active]
    risen = {event.run_id for event in curve.events if event.kind == "improved"}
    course = f"{curve.metric} went from {number(first.mean)} to {number(last.mean)}"
    if curve.unit == "run" and (falls or risen):
        count, word = (len(falls), "collapsed") if falls else (len(risen), "improved")
        return f"{name} {word} in {count} of {curve.runs} runs"
    if falls:
        before, after = number(falls[0].before), number(falls[0].after)
        fell = f"reached {before}, then fell" if risen else f"fell from {before}"
        step = f"{falls[0].training_step:,}"
        return f"{name} collapsed near training step {step}: {curve.metric} {fell} to {after}"
    if any(event.kind == "collapsed" for event in curve.events):
        return f"{name} collapsed and recovered: {course}"
    return f"{name} {'improved' if risen else 'shows no proven improvement'}: {course}"


def learning_sentence(curve: LearningCurve) -> str:
    """The first, the last and the best point, the collapses, and the curve's notes."""
    first, last = curve.points[0], curve.points[-1]
    words = [
        f"In training, {curve.agent}'s {curve.metric} went from {number(first.mean)} at step "
        f"{first.training_step:,} to {number(last.mean)} at step {last.training_step:,}."
    ]
    if curve.best_mean is not None:
        best = next(point for point in curve.points if point.training_step == curve.best)
        of = f" ({best.checkpoint})" if best.checkpoint else ""
        level, ends = with_interval(curve.best_mean, curve.best_ci)
        has_luck = curve.best_ci and curve.best_ci[0] < curve.best_ci[1]
        sure = f"; allowing for luck, {level} (95% interval {ends})" if has_luck else ""
        words.append(f"Its best was {number(best.mean)}, at step {curve.best:,}{of}{sure}.")
    falls = [event for event in curve.events if event.kind == "collapsed"]
    falls.sort(key=lambda event: not event.active)
    return " ".join([*words, *map(_collapse_sentence, falls[:_COLLAPSES_SAID]), *curve.notes])


def _collapse_sentence(event: LearningEvent) -> str:
    return (
        f"{f'Run {event.run_id}' if event.run_id else 'It'} collapsed from {number(event.before)} "
        f"to {number(event.after)} near step {event.training_step:,}"
        f"{'' if event.active else ', and recovered'}."
    )


def steady_sentence(curves: Sequence[LearningCurve]) -> str:
    """What was tested and has no event: silence could mean that nothing was."""
    names = dict.fromkeys(curve.agent for curve in curves if curve.main and not curve.events)
    if not names:
        return ""
    more = f" and {len(names) - _LEARNERS_NAMED} more" if len(names) > _LEARNERS_NAMED else ""
    listed = ", ".join(list(names)[:_LEARNERS_NAMED]) + more
    return f"No improvement or collapse in training is proven on a curve of {listed}."


def curve_table(curve: LearningCurve) -> Table:
    decimals = shared_decimals((point.mean, point.ci) for point in curve.points)
    marks: dict[int, list[str]] = {} if curve.best is None else {curve.best: ["best"]}
    steps = [point.training_step for point in curve.points]
    for event in curve.events if curve.unit == "match" else ():
        step = next((step for step in steps if step >= event.training_step), steps[-1])
        marks.setdefault(step, []).append(event.kind)
    columns = {
        TableColumn("training step", "number"): [f"{step:,}" for step in steps],
        TableColumn("checkpoint"): [point.checkpoint or "" for point in curve.points],
        TableColumn("mean", "number"): [number(point.mean, decimals) for point in curve.points],
        TableColumn("95% interval", "number"): [
            span(point.ci, decimals) if point.ci else "too few" for point in curve.points
        ],
        TableColumn("matches", "number"): [f"{point.matches:,}" for point in curve.points],
        TableColumn("runs", "number"): [str(p.runs) * (curve.runs > 1) for p in curve.points],
        TableColumn("note"): [", ".join(marks.get(step, ())) for step in steps],
    }
    used = {column: cells for column, cells in columns.items() if any(cells)}
    return Table(list(used), list(zip(*used.values(), strict=True)))


def curve_blocks(curves: Sequence[LearningCurve]) -> Iterator[Block]:
    for curve in curves:
        name = f"{curve.horizon} {curve.metric}"
        yield Heading(f"{curve.game} / {curve.agent}: {name} in training", 3)
        yield curve_table(curve)
        if curve.unit == "run":
            runs = counted(curve.runs, "run")
            yield Paragraph(f"The {runs} differ beyond chance, so each counts once.", quiet=True)
