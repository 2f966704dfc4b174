"""How much of each player's result in one match was luck."""

from collections.abc import Iterator

from gh_stream.analysis.samples import samples_of
from gh_stream.analysis.samples.luck import luck_columns
from gh_stream.analysis.summary import Luck
from gh_stream.config import Config
from gh_stream.outputs.match.players import MatchPlayer, short
from gh_stream.results.episodes import Episodes

_RESULTS = {"episode_return": "return", "match_score": "score"}


def luck_sentences(players: list[MatchPlayer], rows: Episodes, luck: Luck | None) -> Iterator[str]:
    """For each player whose results the game's fit adjusts. It counts the others' luck too."""
    if not luck or not luck.fits or not len(rows) or rows.running.any():
        return
    samples, names, *_ = samples_of(rows, [], Config(), is_in_order=True)
    columns = luck_columns(samples, names, luck.checks)
    row_of = {
        rows.key(luck.game, samples.episode[at]): at for at in samples.is_recorded.nonzero()[0]
    }
    fits = {(fit.agent, fit.metric): fit.coefficients for fit in luck.fits}
    for player in players:
        at = row_of.get(player.key)
        if at is None or samples.is_mirror[at] or not columns[at].any():
            continue
        results = {"episode_return": player.episode_return, "match_score": player.points}
        for metric, result in results.items():
            coefficients = fits.get((player.key.agent, metric))
            if coefficients and short(result):
                part = float(columns[at] @ coefficients)
                yield (
                    f"Of {player.name}'s {_RESULTS[metric]} of {short(result)}, luck accounts for "
                    f"{short(part, signed=True)}. Without it, {short(result - part)} is left."
                )
                break
