"""Text: tokens, the vocabulary, file readers and metrics."""

from npseq.text.files import read_conll, read_lines, read_text
from npseq.text.metrics import accuracy, bleu, perplexity, span_f1, spans
from npseq.text.tables import read_table
from npseq.text.tokenizers import join_words, split_characters, split_chinese, split_words
from npseq.text.vocabulary import EOS, PAD, SOS, UNK, Vocabulary
