import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from npseq.tasks import Settings
from npseq.tasks.tokenizer import Tokenizer
from npseq.text import split_chinese

texts = st.text(st.sampled_from("The ht.\n\t猫é▁") | st.characters(exclude_categories=["Cs"]))


def tokenizer(kind):
    made = Tokenizer(Settings(tokens=kind), writes=True, line_ends=kind != "chinese")
    made.learn(["The cat, the hat. 猫和猫和"] * 2)
    return made


def test_a_common_word_is_one_subword_and_a_chinese_character_stays_alone():
    (tokens,) = tokenizer("subwords").corpus(["The cats 猫和"]).tokens()
    assert tokens == [" The", " cat", "s", " ", "猫", "和"]


@settings(derandomize=True, deadline=None)
@given(texts, st.sampled_from(["subwords", "characters"]))
def test_spacing_case_and_unknown_characters_are_kept(text, kind):
    cutter = tokenizer(kind)
    (tokens,) = cutter.corpus([text]).tokens()
    assert cutter.join(tokens) == unicodedata.normalize("NFC", text)


@settings(derandomize=True, deadline=None)
@given(st.lists(texts))
def test_cutting_each_chunk_once_changes_no_token(lines):
    expected = [split_chinese(unicodedata.normalize("NFC", line), glue=True) for line in lines]
    assert list(tokenizer("chinese").corpus(lines).tokens()) == expected


def test_a_model_that_only_reads_subwords_is_blind_to_the_kind_of_space():
    reader = Tokenizer(Settings(tokens="subwords"))
    reader.learn(["the cat"] * 2)
    assert list(reader.corpus(["the\xa0 \ncat"]).tokens()) == [[" the", " cat"]]
