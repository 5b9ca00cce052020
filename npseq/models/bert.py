"""BERT: the Transformer's encoder, with learned positions."""

import npseq
from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.models import checkpoint_names
from npseq.models.attention_mask import padding_and_positions
from npseq.models.pretrained import Pretrained, encoder_layer


class BERT(Pretrained):
    """A vector for each token, which has read the text on both sides of it.

        x = norm(embedding(id) + type_embedding(type) + position_embedding(t))
        x ← norm(x + attention(x)),   x ← norm(x + feed_forward(x))       in each layer

    `attention_mask` is 1 at the tokens and 0 at the padding, which may be on either side.
    `token_type_ids` is 0 in the first sentence of a pair and 1 in the second.
    The embedding of the id `pad` is not trained.
    """

    names = checkpoint_names.BERT

    def __init__(
        self,
        vocabulary_size: int = 30522,
        width: int = 768,
        heads: int = 12,
        layers: int = 12,
        positions: int = 512,
        dropout: float = 0.1,
        *,
        attention_dropout: float | None = None,
        feedforward_size: int | None = None,
        activation: str = "gelu",
        eps: float = 1e-12,
        token_types: int = 2,
        pad: int | None = None,
    ) -> None:
        super().__init__(locals())
        self.positions = positions
        self.embedding = nn.Embedding(vocabulary_size, width, padding_idx=pad)
        self.type_embedding = nn.Embedding(token_types, width)
        self.position_embedding = nn.Embedding(positions, width)
        self.norm = nn.LayerNorm(width, eps)
        self.dropout = nn.Dropout(dropout)
        self.stack = nn.TransformerEncoder(encoder_layer(self.config, norm_first=False), layers)
        self.reset_parameters()

    def forward(
        self,
        ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        *,
        extra: Tensor | None = None,
    ) -> Tensor:
        """The last hidden states of ids (batch, time): (batch, time, width).
        `extra`, of that shape, is added to the embeddings, to tell more about each token."""
        padding, t = padding_and_positions("BERT", ids, attention_mask, self.positions)
        if token_type_ids is not None and token_type_ids.shape != ids.shape:
            raise InputError(
                f"BERT: token_type_ids has shape {tuple(token_type_ids.shape)}, "
                f"but the ids have {tuple(ids.shape)}"
            )
        types = npseq.tensor(0) if token_type_ids is None else token_type_ids
        x = self.embedding(ids) + self.type_embedding(types) + self.position_embedding(t)
        x = x if extra is None else x + extra
        return self.stack(self.dropout(self.norm(x)), src_key_padding_mask=padding)
