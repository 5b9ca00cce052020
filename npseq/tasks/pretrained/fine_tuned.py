"""What the tasks share when their model is a published network."""

from typing import ClassVar

from npseq.models.pretrained import Pretrained
from npseq.tasks.base_task import Task
from npseq.tasks.pretrained.pieces import PieceIds, Pieces
from npseq.tasks.settings import Settings


class FineTuned(Task):
    """It comes before a task among a class's parents, and gives it the network's tokens."""

    tokens = "subwords"
    token_options: ClassVar[tuple[str, ...]] = ()
    minutes = 3.0
    warm_up = 0.1  # large first steps would undo what the network knows
    luck = 0.0  # a large network does overfit within a few epochs

    tokenizer: Pieces

    def __init__(self, settings: Settings, network: Pretrained) -> None:
        super().__init__(settings)
        assert network.tokenizer is not None
        # The same weights, with the settings' dropout in place of each that the network had.
        dropouts = {name: settings.dropout for name in network.config if name.endswith("dropout")}
        self.network = network.from_weights(network.config | dropouts, network.state_dict())
        self.network.tokenizer = network.tokenizer
        # A small file has few of the words. If those moved, they would no longer fit the others.
        self.network.embedding.requires_grad_(False)
        self.tokenizer = self.tokenizers["input"] = Pieces(settings, network.tokenizer)
        self.vocabulary = PieceIds(self.tokenizer, network.config.get("end"))

    def id_of(self, token: str) -> int:
        return self.vocabulary[token]
