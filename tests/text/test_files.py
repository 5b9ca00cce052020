import pytest

from npseq.text import read_conll, read_lines, read_text

CONLL = "-DOCSTART- -X- O\n\nAda NN B-PER\n# SYM O\n\n\nRome NN I-LOC\n-DOCSTART- O\nno DT O"


@pytest.mark.parametrize(
    "content",
    [CONLL, "\ufeff" + CONLL.replace("\n", " \r\n"), CONLL.replace(" ", "\t") + "\n\t\t\n"],
)
def test_conll_sentences_know_their_line_and_document(tmp_path, content):
    (tmp_path / "a").write_bytes(content.encode())
    assert read_conll(tmp_path / "a") == [
        (3, ["Ada", "#"], ["B-PER", "O"], 1),
        (7, ["Rome"], ["I-LOC"], 1),
        (9, ["no"], ["O"], 2),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Ada\nran O\nhome O", "line 1: expected 2 columns"),
        ("Ada B-PER\nNew York B-LOC\n. O", "line 2: expected 2 columns"),
        ("Ada B-PER\nran 0", "line 2: expected a tag like O"),
        ("-DOCSTART- O\n", "line 1: the file holds no words"),
    ],
)
def test_a_conll_fault_is_named_by_its_line(tmp_path, content, message):
    (tmp_path / "a").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_conll(tmp_path / "a")


def test_only_line_ends_cut_lines(tmp_path):
    (tmp_path / "a").write_bytes("a\x0cb\r\n\r\n c… \r".encode("cp1252"))
    assert read_lines(tmp_path / "a", "cp1252") == [(1, "a\x0cb"), (3, "c…")]


def test_an_unknown_encoding_is_refused(tmp_path):
    (tmp_path / "a").write_text("a")
    with pytest.raises(ValueError, match="'klingon' is not a text encoding"):
        read_text(tmp_path / "a", "klingon")
