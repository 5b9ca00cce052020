"""The models, one to a file. All take batches with the batch first, padded with PAD."""

from npseq.models.attention_encoder_decoder import AttentionEncoderDecoder
from npseq.models.cells import CELLS
from npseq.models.encoder_decoder import EncoderDecoder
from npseq.models.music import MusicGenerator
from npseq.models.recurrent_language_model import RecurrentLanguageModel
from npseq.models.rnn_classifier import BiLSTM, RNNClassifier, TextLSTM, TextRNN
from npseq.models.tagger import Tagger
from npseq.models.text_cnn import TextCNN
from npseq.models.transformer_encoder_decoder import TransformerEncoderDecoder
from npseq.models.transformer_language_model import TransformerLanguageModel

__all__ = [
    "AttentionEncoderDecoder", "BiLSTM", "CELLS", "EncoderDecoder", "MusicGenerator",
    "RNNClassifier", "RecurrentLanguageModel", "Tagger", "TextCNN", "TextLSTM", "TextRNN",
    "TransformerEncoderDecoder", "TransformerLanguageModel",
]  # fmt: skip
