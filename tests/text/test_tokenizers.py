import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npseq.text import join_words, split_characters, split_chinese, split_words


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't go!", "Don't go !"),
        ("(a t-shirt,3.50 each)", "( a t-shirt , 3.50 each )"),
        ("a woman &apos;s &quot; hat", "a woman &apos;s &quot; hat"),
        ("नमस्ते cafe\u0301", "नमस्ते cafe\u0301"),
        ("我 喜欢 猫。", "我 喜欢 猫 。"),
        (" \t", ""),
    ],
)
def test_words(text, tokens):
    assert split_words(text) == tokens.split()


def test_chinese_characters_stand_alone_and_latin_words_stay_whole():
    assert split_chinese("用LSTM写诗，2002年") == ["用", "LSTM", "写", "诗", "，", "2002", "年"]


def test_characters_keep_spaces():
    assert split_characters("a 猫\n") == ["a", " ", "猫", "\n"]


@settings(derandomize=True, deadline=None)
@given(st.text("ab1é ,.-'\"()&;!"))
def test_glue_restores_the_spacing(text):
    assert join_words(split_words(text, glue=True)) == " ".join(text.split())


def test_chinese_is_joined_without_spaces():
    text = "“你好”，用deep learning写诗。"
    assert join_words(split_chinese(text, glue=True)) == text


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_only_spaces_are_lost(text):
    for split in (split_words, split_chinese):
        assert "".join(split(text)) == "".join(text.split())
