import gzip

import pytest

from npseq.text import DataWarning, read_conll, read_lines, read_text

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
        ("1 Ada B-PER\n2 ran O", r"words holds numbers; .*--word-column.* 2: Ada"),
        ("d1 Ada B-PER\nd1 ran O\nd1 home O", "the same all through"),
        ("1 Ada\n2 ran\n3 home", "words holds numbers"),
        ("The DT the\ncats NNS cat", "tags holds words"),
        ("B-PER Ada\nO ran", "words holds tags"),
        ("Ada PROPN 2\nran VERB 0", "tags holds numbers"),
        ("Ada PROPN _\nran VERB _", "tags is blank"),
    ],
)
def test_a_conll_fault_is_named_by_its_line(tmp_path, content, message):
    (tmp_path / "a").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_conll(tmp_path / "a")


@pytest.mark.parametrize(
    "sentence",
    [
        lambda n: f"Sentence: {n},Ada,NNP,B-PER\n" + ",ran,VBD,O\n" * n,
        lambda n: "Ada/B-PER" + " ran/O" * n + "\n",
        lambda n: '{"tokens": [' + '"ran", ' * n + '"on"], "tags": [' + "0, " * n + "0]}\n",
    ],
)
def test_another_layout_is_refused_as_such_and_not_row_by_row(tmp_path, sentence):
    (tmp_path / "f").write_text("".join(map(sentence, range(1, 13))))
    with pytest.raises(ValueError, match="expected CoNLL, with one word and its tag on each line"):
        read_conll(tmp_path / "f", skip_bad_rows=True)


def test_conllu_and_chosen_columns(tmp_path):
    line = "{}\t{}\t_\t{}\t{}\t_\t0\tdep\t_\t_\n".format
    words = line("1-2", "it's", "_", "_") + line(1, "it", "PRON", "PRP") + line(2, "'s", "AUX", "V")
    second = (
        line(1, "10 000", "NUM", "CD") + line("1.1", "is", "AUX", "V") + line(2, "#", "SYM", "#")
    )
    (tmp_path / "a").write_text(f"# newdoc id = a\n# text = it's\n{words}\n# sent_id = 2\n{second}")
    assert read_conll(tmp_path / "a") == [
        (4, ["it", "'s"], ["PRON", "AUX"], 1),
        (8, ["10 000", "#"], ["NUM", "SYM"], 1),
    ]
    assert read_conll(tmp_path / "a", word_column=1, tag_column=5)[0][1:3] == (
        ["1", "2"],
        ["PRP", "V"],
    )


@pytest.mark.parametrize(
    "tags", ["B-A M-A E-A S-B", "B-A I-A L-A U-B", "B M E S", "B I O B", "N V N V"]
)
def test_every_scheme_of_tags_is_read_below_a_header_and_a_comment(tmp_path, tags):
    body = "".join(f"{word}\t{tag}\n" for word, tag in zip("#bcd", tags.split()))
    (tmp_path / "a").write_text(f"word\ttag\n# id = 1\n{body}\n{body.replace('#', 'a')}")
    assert read_conll(tmp_path / "a")[0] == (3, list("#bcd"), tags.split(), 0)


def test_a_sentence_with_a_bad_line_is_passed_over_whole(tmp_path):
    (tmp_path / "a").write_text("Ada B-PER\nran\n\nBo B-PER\n")
    with pytest.warns(DataWarning, match="line 2"):
        assert read_conll(tmp_path / "a", skip_bad_rows=True) == [(4, ["Bo"], ["B-PER"], 0)]


def test_gzip_is_read_and_its_faults_are_named(tmp_path):
    packed = gzip.compress("猫\r\n".encode())
    for name, content in {"a.gz": packed, "cut.gz": packed[:-5], "plain": packed}.items():
        (tmp_path / name).write_bytes(content)
    assert read_text(tmp_path / "a.gz") == "猫\n"
    for name in ("cut.gz", "plain"):
        with pytest.raises(ValueError, match="line .: .*gzip"):
            read_text(tmp_path / name)


def test_only_line_ends_cut_lines(tmp_path):
    (tmp_path / "a").write_bytes("a\x0cb\r\n\r\n c… \r".encode("cp1252"))
    assert read_lines(tmp_path / "a", "cp1252") == [(1, "a\x0cb"), (3, "c…")]


def test_an_unknown_encoding_is_refused(tmp_path):
    (tmp_path / "a").write_text("a")
    with pytest.raises(ValueError, match="'klingon' is not a text encoding"):
        read_text(tmp_path / "a", "klingon")
