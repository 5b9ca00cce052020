import pytest

from npseq.text.segmenting import Segmenter

WORDS = ["。", "住在", "北京", "的", "张丽", "大学", "北京大学"]


@pytest.mark.parametrize(
    ("known", "line", "words"),
    [
        (WORDS, "王小明 住在 广州", "王小明 住在 广州"),
        (WORDS, "王小明住在北京大学的3号楼。", "王小明 住在 北京大学 的 3 号楼 。"),
        ("住在北京1", "王明 住在12号", "王 明 住 在 1 2 号"),
        ([*"住在北京", "2002"], "住在2002年", "住 在 2002 年"),
        (["we", "saw"], "we saw U.S. ships", "we saw U.S. ships"),
    ],
)
def test_a_line_is_cut_as_the_known_words_were(known, line, words):
    assert Segmenter(known)(line) == words.split()
