"""The result of `gate`, in each format."""

from dataclasses import dataclass

from gh_stream.analysis.deciding import PLACINGS
from gh_stream.analysis.gate import GateResult
from gh_stream.outputs.document import Block, Bullets, Heading, Paragraph
from gh_stream.outputs.formats import format_blocks, to_json
from gh_stream.outputs.numbers import counted, number
from gh_stream.outputs.plain_results import plain_sentence
from gh_stream.stats.gate import Gate

_OF_THE_GATE = ("bounds", "elo0", "elo1", "alpha", "beta", "model")
_OF_THE_RESULT = (
    *("game", "metric", "decision", "doubts", "llr", "games", "decided_after"),
    *("pairs", "wins", "draws", "losses", "mean", "plain"),
)
_HEADLINES = {
    "promote": "promote {} over {}",
    "reject": "reject {}, and keep {}",
    "continue": "continue, as {} against {} takes more games",
}
_IN_DOUBT = "continue, as {} against {} is in doubt"


@dataclass(frozen=True)
class GateReport:
    agent: str
    baseline: str
    gate: Gate
    result: GateResult
    warnings: list[str]

    def format(self, output_format: str) -> str:
        gate, result, (low, high) = self.gate, self.result, self.gate.bounds
        if output_format == "json":
            return to_json(
                {"agent": self.agent, "baseline": self.baseline}
                | {key: getattr(result, key) for key in _OF_THE_RESULT}
                | {key: getattr(gate, key) for key in _OF_THE_GATE}
                | {"warnings": self.warnings}
            )

        headline = _IN_DOUBT if result.doubts else _HEADLINES[result.decision]
        title = f"{result.game}: {headline.format(self.agent, self.baseline)}"
        record = (
            f"{self.agent} won {result.wins:,}, drew {result.draws:,} and lost {result.losses:,} "
            f"of {counted(result.games, 'game')}, with {counted(result.pairs, 'pair')} among them."
        )
        if result.metric not in PLACINGS:
            record += f" {result.metric} decides, and its mean is {number(result.mean)}."
        blocks: list[Block] = [
            Heading(title),
            *(Paragraph(doubt.text) for doubt in result.doubts),
            Paragraph(
                f"LLR {result.llr:.2f} for {gate.elo1:g} {gate.model} Elo against {gate.elo0:g}. "
                f"It rejects at {low:.2f} and promotes at {high:.2f}."
            ),
            Paragraph(record),
        ]
        if result.plain:
            blocks.append(Paragraph(plain_sentence(result.plain, (self.agent, self.baseline))))
        if result.decided_after and result.decided_after < result.games:
            after = counted(result.decided_after, "game")
            blocks.append(Paragraph(f"The test ended after {after}, and its decision stands."))
        if self.warnings:
            blocks += Heading("Warnings"), Bullets(self.warnings)
        return format_blocks(output_format, title, blocks)
