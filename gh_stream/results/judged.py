"""Apply the judges' corrections to the table's sums of rule scores."""

from collections import defaultdict
from collections.abc import Mapping
from operator import attrgetter

import numpy as np

from gh_stream.records.judging import Judgement
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Measure, decision_definition
from gh_stream.stats.correction import Correction, TierBiases, correct

Biases = Mapping[str, TierBiases]  # of one game, by definition

_by_id = attrgetter("decision.id")


def judges_biases(episodes: Episodes) -> Biases:
    """From the judgements of all of a game's agents."""
    found: defaultdict[str, dict[str, list[Judgement]]] = defaultdict(dict)
    for row in np.flatnonzero(episodes.judgements.astype(np.bool_)):
        player = episodes.decisions[row]
        for each in episodes.judgements[row]:
            if player and not each.ranks:
                definition = decision_definition(each.decision.metric, player.definition)
                found[definition].setdefault(episodes.agent[row], []).append(each)
    return {
        definition: TierBiases.of([sorted(own[agent], key=_by_id) for agent in sorted(own)])
        for definition, own in found.items()
    }


def corrected_by_judges(episodes: Episodes, measure: Measure, biases: Biases) -> Correction:
    """Of one agent's rows. Scores that no judge corrects, such as costs, come back as they are."""
    stored = episodes.scores[measure.definition]
    metric, _, rules = measure.definition.partition(".")[2].rpartition(":")
    rows, players = [], []
    for row in np.flatnonzero(stored[:, Sum.WEIGHT]):
        player = episodes.decisions[row]
        if player and player.definition == rules and metric in player.sums:
            judged = (each for each in episodes.judgements[row] if each.decision.metric == metric)
            rows.append(row)
            players.append((player.sums[metric], sorted(judged, key=_by_id)))
    correction = correct(players, biases.get(measure.definition, TierBiases()))
    sums = stored[:, Sum.WEIGHTED_VALUE].copy()
    sums[rows] = correction.sums
    return correction._replace(sums=sums)
