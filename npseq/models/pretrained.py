"""What GPT-2 and BERT have in common: their layer, and being built from stored weights."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.models.checkpoint import Checkpoint
from npseq.models.checkpoint_names import Names
from npseq.nn.parameter import fill_hollow, hollow

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def encoder_layer(config: Mapping[str, Any], norm_first: bool) -> nn.TransformerEncoderLayer:
    """PyTorch's layer, with dropout where these two models have it."""
    activations = {"gelu": nn.GELU(), "gelu_tanh": nn.GELU("tanh"), "relu": nn.ReLU()}
    if config["activation"] not in activations:
        raise InputError(
            f"activation must be one of {', '.join(activations)}; got {config['activation']!r}"
        )
    layer = nn.TransformerEncoderLayer(
        config["width"],
        config["heads"],
        config["feedforward_size"] or 4 * config["width"],
        config["dropout"],
        activations[config["activation"]],
        config["eps"],
        batch_first=True,
        norm_first=norm_first,
    )
    layer.dropout.p = 0.0  # none inside the feed-forward network
    if config["attention_dropout"] is not None:
        layer.self_attn.dropout = config["attention_dropout"]
    return layer


class Pretrained(nn.Module):
    """A model that `transformers` has checkpoints of.

    config: the constructor's arguments, so that `type(model)(**model.config)` builds another.
    tokenizer: the checkpoint's, which neither cuts nor pads; None if the model was built by hand.
    """

    names: ClassVar[Names]
    embedding: nn.Embedding

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        super().__init__()
        self.config = {name: arguments[name] for name in self.names.settings}
        self.tokenizer: Tokenizer | None = None

    def reset_parameters(self) -> None:
        """As both papers begin: weights from N(0, 0.02²), and biases at 0."""
        for module in self.modules():
            for name, parameter in module.named_parameters(recurse=False):
                if name.endswith("bias"):
                    nn.init.zeros_(parameter)
                elif isinstance(module, nn.LayerNorm):
                    nn.init.ones_(parameter)
                else:
                    nn.init.normal_(parameter, std=0.02)

    @classmethod
    def from_weights(cls, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Self:
        """The model with this `config` and `state_dict`, in eval mode. It draws no weights and
        copies none: it uses the memory of `weights`."""
        model = cls._hollow(config)
        model.load_state_dict(weights, assign=True)
        return model

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str]) -> Self:
        """The model at hf://OWNER/NAME or in a folder, with its tokenizer, in eval mode.

        It reads config.json, model.safetensors and tokenizer.json, none of which can run code.
        """
        kinds = cls.__subclasses__() if cls is Pretrained else [cls]
        checkpoint = Checkpoint(name, [kind.names for kind in kinds])
        kind = next(kind for kind in kinds if kind.names is checkpoint.names)
        config = checkpoint.config()
        try:
            model = kind._hollow(config)
        except InputError as error:
            raise InputError(f"{name}: config.json describes no network: {error}") from error
        model.tokenizer = checkpoint.tokenizer(config["vocabulary_size"])
        model.load_state_dict(checkpoint.weights(model.state_dict(keep_vars=True)), assign=True)
        return model

    @classmethod
    def _hollow(cls, config: Mapping[str, Any]) -> Self:
        with hollow():
            model = cls(**config)
        for parameter in model.parameters():
            fill_hollow(parameter)
        return model.eval()


def from_pretrained(name: str | os.PathLike[str]) -> Pretrained:
    """`GPT2.from_pretrained` or `BERT.from_pretrained`, whichever config.json calls for."""
    return Pretrained.from_pretrained(name)
