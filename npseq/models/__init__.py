"""The models, one to a file. All take batches with the batch first, padded with PAD; GPT2 and
BERT, whose ids are a checkpoint's own, are told of padding by a mask."""

from npseq.models.attention_encoder_decoder import AttentionEncoderDecoder
from npseq.models.bert import BERT
from npseq.models.cells import CELLS
from npseq.models.encoder_decoder import EncoderDecoder
from npseq.models.gpt2 import GPT2
from npseq.models.music import MusicGenerator
from npseq.models.pretrained import from_pretrained
from npseq.models.recurrent_language_model import RecurrentLanguageModel
from npseq.models.rnn_classifier import BiLSTM, RNNClassifier, TextLSTM, TextRNN
from npseq.models.tagger import Tagger
from npseq.models.text_cnn import TextCNN
from npseq.models.transformer_encoder_decoder import TransformerEncoderDecoder
from npseq.models.transformer_language_model import TransformerLanguageModel

__all__ = [
    "AttentionEncoderDecoder", "BERT", "BiLSTM", "CELLS", "EncoderDecoder", "GPT2",
    "MusicGenerator", "RNNClassifier", "RecurrentLanguageModel", "Tagger", "TextCNN", "TextLSTM",
    "TextRNN", "TransformerEncoderDecoder", "TransformerLanguageModel", "from_pretrained",
]  # fmt: skip
