"""Text: tokens, the vocabulary, file readers and metrics."""

from npseq.text.conll import read_conll
from npseq.text.files import DataWarning, read_lines, read_text
from npseq.text.metrics import accuracy, bleu, bleu_tokens, perplexity, span_f1, spans
from npseq.text.tables import read_table
from npseq.text.tokenizers import join_words, split_characters, split_chinese, split_words
from npseq.text.vocabulary import EOS, PAD, SOS, UNK, Vocabulary

__all__ = [
    "EOS", "PAD", "SOS", "UNK", "DataWarning", "Vocabulary", "accuracy", "bleu", "bleu_tokens",
    "join_words", "perplexity", "read_conll", "read_lines", "read_table", "read_text", "span_f1",
    "spans", "split_characters", "split_chinese", "split_words",
]  # fmt: skip
