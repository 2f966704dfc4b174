"""What `gh-stream forget` asks for, and what it is told."""

import msgspec


class Removal(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The episodes that agree with all that is given, of those in the table when it arrives."""

    game: str | None = None
    agent: str | None = None
    run_id: str | None = None
    whole_matches: bool = False  # also those of whoever played with or against them

    def __post_init__(self) -> None:
        if self.agent is None and self.run_id is None:
            raise ValueError("name an agent or a run")


class AgentLoss(msgspec.Struct):
    game: str
    agent: str
    episodes: int
    running: int  # of those
    matches: int
    runs: int
    episodes_left: int


class RemovalPreview(msgspec.Struct):
    removed: list[AgentLoss]
    episodes_of_others: int  # these stay, and would go with `whole_matches`
