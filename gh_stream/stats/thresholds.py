"""Every constant that can change a verdict, a drop, a rating or a finding, with its reason.

Settings that users choose, such as a comparison's `error_rate`, are in the config.
"""

# Sample sizes

# The fewest matches, clusters or meetings from which anything is concluded. An opponent, a line-up
# or a run that has fewer is pooled with the others that have.
MIN_MATCHES = 10
# The fewest windows or decisions that a mean needs for an interval.
MIN_WINDOWS = 30
# With fewer degrees of freedom, clusters such as training runs get Student's test. A confidence
# sequence would ask for many more of them than anyone has.
FEW_CLUSTERS = 30
# In a match of more sides, each is rated against so many of the others. Its share of wins among
# them is within about a hundredth of that among all, and a battle royale of 100 is rated whole.
MOST_OPPONENTS = 100
# Where more pairs of agents have met, only those with `MIN_MATCHES` get a matchup.
MANY_MATCHUPS = 5_000

# The confidence sequence

# The variance of Robbins's normal mixture, as a number of pairs. The bound is tightest after ten
# times as many, which is about what 60% against 50% takes.
MIXTURE_PAIRS = 20
# The share of an error rate that goes to the metric that decides, and to a named `primary`.
DECIDING_SHARE = 0.9
PRIMARY_SHARE = 0.75
# The default margin of a bounded metric, in standard deviations of one match. It is five points of
# a win rate near a half.
DEFAULT_MARGIN = 0.1

# Clusters and periods

# The level of the test for whether runs, or a few seeds, differ beyond chance. It is lenient, since
# a spread that is missed costs false verdicts, and one that is imagined costs only some matches.
CLUSTER_TEST_LEVEL = 0.1
# The level of that test where imagining a spread costs much: for two clusters, and over time.
STRICT_TEST_LEVEL = 0.01
# The fewest blocks of neighbouring matches from which a variance is estimated.
MIN_BLOCKS = 16
# The matches in the shortest period. Comparing within periods loses one match in so many.
PERIOD_MATCHES = 16
# Periods are made longer until this share of one agent's matches have a like match in theirs.
PERIOD_COVERAGE = 0.8
# Two agents played at one time if that time holds this share of the matches of one of them.
OVERLAP_SHARE = 0.1
# Unfinished matches at the end of a run were cut off with it, back to so many finished in a row.
FINISHED_IN_A_ROW = 30
# An opponent that records nothing is pooled if it is in under this share of the matches.
REGULAR_OPPONENT_SHARE = 0.02
# Games with fewer moves are never taken for copies, since they are all alike by their nature.
MIN_MOVES_OF_A_COPY = 3
# A game is for stakes if its payoffs cancel, but for at most this share of their size.
RAKE_SHARE = 0.25
# An extreme value lies this many root mean squares of the other values from its side's median.
EXTREME_DISTANCE = 10

# Luck

# The matches from which an agent's luck is used. By then, luck that is off by half of its standard
# deviation is nearly always proven to be. Sooner, it could make a verdict before it is found out.
MIN_LUCK_MATCHES = 200
# The chance that sound luck is ever left out as not averaging 0, for one agent and one field.
LUCK_ERROR_RATE = 0.005
# Luck that explains less of a result's variance is not used, so that useless luck changes nothing.
LEAST_LUCK_SHARE = 0.02

# Changes

# The mean number of matches to a false change, where a change makes a verdict start again.
MATCHES_PER_FALSE_RESTART = 3_000_000
# A level that has changed more often than this is taken to wander, as a streaky player's does.
MOST_CHANGES = 2
# The level of the test that a change stands out of such wandering.
WANDERING_TEST_LEVEL = 0.001
# The z-score at which like matches bear out a change.
CONFIRMING_Z = 3.0
# The z-score at which a fall is one agent's own. Every patch and weekend is tested, at every look.
OWN_FALL_Z = 3.5
# The z-score at which the hours of the day differ, or an agent's peers have fallen with it. It is
# lenient, since either, if it is only imagined, costs no more than some delay.
HINT_Z = 2.0
# An agent's lead over its peers is a second chance of a false drop, and so is tested as if
# `watch.matches_per_false_alarm` were so many times higher. The simulation of pages set it.
LEAD_PATIENCE = 10
# Peers that play under this share of an agent's matches are not waited for: it plays alone.
LEAST_PEER_SHARE = 0.02
# More peers' matches than this, for each of the agent's own, would cost time and add little.
PEERS_PER_MATCH = 16
# The fewest matches in which an agent's own fall can show beside its peers.
SHORTEST_HISTORY = 200
# An agent's test is more lenient until it has so many matches. It passes through them only once.
NEWCOMER_MATCHES = 2_000
# A newcomer, or an agent that plays less than its peers, has at most so many times as many false
# drops in one match as `watch.matches_per_false_alarm` says.
MOST_LENIENCY = 10
# A shift is news for so long after the match that proved it.
SHIFT_NEWS_SECONDS = 6 * 3600.0
# A fall is over once this share of it is won back.
RECOVERED_SHARE = 0.75
# What the test of one checkpoint is charged, of `watch.matches_per_false_alarm`.
MATCHES_PER_CHECKPOINT = 20
# A running match that has been silent for so long holds up no later ones.
STALLED_SECONDS = 60.0

# Ratings and leagues

# The most agents of a game that are rated: those that have played most.
MOST_RATED = 2_000
# Up to so many ratings have exact intervals. More have them from a sketch of this size, which puts
# a width off by about 3%.
EXACT_RATINGS = 512
# A learner's rating is linear between knots. It has one for so many matches, up to the most.
MATCHES_PER_KNOT = 25
MOST_KNOTS = 33
# The standard deviations, over all of its training, of a learner's steady drift and of the random
# walk around it. Of the walks, the freest is taken whose log evidence is so near to the best, since
# a curve that is too stiff has intervals that are too narrow.
DRIFT_ELO = 1_500
WALK_ELO = (100, 200, 400, 800, 1_600)
WALK_EVIDENCE = 1.0
# The matches of a common opponent in one period. With fewer, the periods' own terms would stretch
# the gaps between its opponents, by one part in so many.
RATING_PERIOD_MATCHES = 32
# The imagined draws of a period's term. More would let a part of what befalls all into the ratings.
PERIOD_DRAWS = 0.1
# The last part of a learner's training, which its trend and its matchups are of.
RECENT_SHARE = 0.2
# A recent change that is proven to be smaller than this is flat, however slow the learner was.
FLAT_ELO = 75
# The draws from the ratings' distribution by which pairings are chosen.
RATING_DRAWS = 500
# How far apart groups of agents may be, as a standard deviation, while no match links them.
GROUP_ELO = 400
# The share of a learner's opponents that is chosen for how little it has met them of late.
EXPLORING_SHARE = 0.1

# A canary's share of the matches

# It is taken over a span in which the side with the smaller share should have so many matches.
SHARE_MATCHES = 200
# It may be off by this part of the smaller share, as no matchmaker is exact.
SHARE_TOLERANCE = 0.1
# The level of the test, which is low because a live evaluator looks again and again.
SHARE_ERROR_RATE = 1e-5

# Findings

# The chance that a hero or a faction inside its band is ever called out of balance, in one game.
BALANCE_ERROR_RATE = 0.05
# The chance of any false cycle or forgetting in a game.
FLAG_ERROR_RATE = 0.05
# The chance of any false weak slice, stretch or event, of each kind.
FINDING_ERROR_RATE = 0.025
# The same for weak slices on a live evaluator, which looks again and again.
LIVE_FINDING_ERROR_RATE = 0.001
# The chance of any event on the curve of a steady learner.
CURVE_ERROR_RATE = 0.01
# A learner's collapse loses at least these shares: of what it had gained, of the level that it fell
# from, and of one match's standard deviation.
COLLAPSE_OF_GAIN = 0.5
COLLAPSE_OF_LEVEL = 0.1
COLLAPSE_OF_DEVIATION = 0.25
# What "most" means: the share of a gap that a stretch must hold, of episodes that end within the
# even stretches, and of results that must have steps behind them.
MOST = 0.8
# What "nearly all" means: the share of matches that an export's player is in, of wins that must be
# gains for a game to be one of stakes, and of the play that one group of ratings must hold.
NEARLY_ALL = 0.95
# A stretch is singled out only if its share of the steps is at most so much of that of the gap.
CROWDED = 0.7

# The judge's correction

# The fewest judgements that stand for the decisions that were not judged: those of one row, or
# else those of all agents.
MIN_JUDGED = 5
# The spread of one imagined change of a score, without which a few changes that happen to agree
# would seem certain.
JUDGED_PRIOR_SPREAD = 0.3
# The scale of the half-normal prior on how much the judge's mean change differs between agents.
# It leaves room for an agent that games the rules by 0.4.
AGENT_BIAS_SPREAD = 0.2
