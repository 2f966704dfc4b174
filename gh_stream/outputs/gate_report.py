"""The result of `gate`, in each format."""

from dataclasses import dataclass

from gh_stream.outputs.document import Block, Bullets, Heading, Paragraph
from gh_stream.outputs.formats import format_blocks, to_json
from gh_stream.outputs.numbers import counted
from gh_stream.stats.gate import Gate

_KEYS = ("decision", "llr", "bounds", "games", "decided_after", "elo0", "elo1", "alpha", "beta")
_HEADLINES = {
    "promote": "promote {} over {}",
    "reject": "reject {}, and keep {}",
    "continue": "continue, as {} against {} takes more games",
}


@dataclass(frozen=True)
class GateReport:
    game: str
    agent: str
    baseline: str
    gate: Gate
    samples: list[tuple[float, ...]]
    warnings: list[str]

    def format(self, output_format: str) -> str:
        gate, (low, high) = self.gate, self.gate.bounds
        scores = [score for sample in self.samples for score in sample]
        wins, draws, losses = map(scores.count, (1.0, 0.5, 0.0))
        pairs = len(scores) - len(self.samples)
        if output_format == "json":
            return to_json(
                {"game": self.game, "agent": self.agent, "baseline": self.baseline}
                | {key: getattr(gate, key) for key in _KEYS}
                | {"pairs": pairs, "wins": wins, "draws": draws, "losses": losses}
                | {"warnings": self.warnings}
            )
        title = f"{self.game}: {_HEADLINES[gate.decision].format(self.agent, self.baseline)}"
        blocks: list[Block] = [
            Heading(title),
            Paragraph(
                f"LLR {gate.llr:.2f} for {gate.elo1:g} Elo against {gate.elo0:g}. It rejects at "
                f"{low:.2f} and promotes at {high:.2f}."
            ),
            Paragraph(
                f"{self.agent} won {wins:,}, drew {draws:,} and lost {losses:,} of "
                f"{counted(gate.games, 'game')}, with {counted(pairs, 'pair')} among them."
            ),
        ]
        if gate.decided_after and gate.decided_after < gate.games:
            after = counted(gate.decided_after, "game")
            blocks.append(Paragraph(f"The test ended after {after}, and its decision stands."))
        if self.warnings:
            blocks += Heading("Warnings"), Bullets(self.warnings)
        return format_blocks(output_format, title, blocks)
