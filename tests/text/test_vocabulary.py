import pytest

from npseq.text import EOS, PAD, SOS, UNK, Vocabulary


def test_common_tokens_come_first_and_rare_ones_are_unknown():
    sentences = [["b", "a", "c"], ["a", "b", "a"]]
    assert list(Vocabulary.build(sentences, max_size=1)) == ["a"]
    vocabulary = Vocabulary.build(sentences, min_count=2)
    assert len(vocabulary) == 6
    assert vocabulary.encode("abc", sos=True, eos=True) == [SOS, 4, 5, UNK, EOS]


def test_decoding_stops_at_the_end_and_skips_padding():
    assert Vocabulary("ab").decode([SOS, 5, PAD, UNK, 4, EOS, 4]) == ["b", "<unk>", "a"]


def test_text_never_becomes_a_special_id():
    vocabulary = Vocabulary(["<pad>"])
    assert vocabulary.encode(["<pad>", "<eos>"]) == [4, UNK]
    assert Vocabulary(list(vocabulary)).tokens == vocabulary.tokens


@pytest.mark.parametrize("bad", [-1, 6])
def test_an_id_out_of_range_is_refused(bad):
    with pytest.raises(IndexError, match="outside 0 to 5"):
        Vocabulary("ab").decode([bad])
