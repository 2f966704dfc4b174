"""The rubrics that `judge.rubric` can name. Each criterion is a question about one player."""

RUBRICS = {
    # After the points on which people judge the AIWolf natural language contests.
    "werewolf": {
        "natural": "Does the player talk as a person at the table would: fluent and to the point, "
        "without stock lines, repetition, nonsense or broken output?",
        "responsive": "Does the player take up what was just said, answer questions, and keep "
        "track of what has happened?",
        "consistent": "Do the player's statements hold together, without contradictions that "
        "serve no purpose? A lie that is kept up well is consistent.",
        "coherent_play": "Do the player's votes and night actions follow from the discussion, "
        "and serve the player's own side?",
        "expressive": "Does the player have a voice and arguments of their own, which could move "
        "the others?",
    },
}
