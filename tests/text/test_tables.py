import csv
import io
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from npseq.text import DataWarning, read_table

drawn = settings(
    derandomize=True,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
pytestmark = pytest.mark.filterwarnings("ignore::npseq.text.DataWarning")
COLUMNS = ("label", "text")


def tables(alphabet):
    cell = st.text(alphabet, min_size=1, max_size=8).filter(str.strip).map(str.strip)
    return st.lists(st.tuples(st.sampled_from(["pos", "neg", "好"]), cell), min_size=1, max_size=6)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", columns=COLUMNS, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [row.cells for row in read_table(path, columns, **options)]

    return read


@st.composite
def saved(draw, lines):
    """The bytes and encoding of a file with these lines, as some program might save it."""
    lines = [text for line in lines for text in (line, *draw(st.lists(st.just(""), max_size=1)))]
    end = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    text = end.join(lines) + draw(st.sampled_from([end, ""]))
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "gb18030", "utf-16"]))
    return text.encode(encoding), encoding.removesuffix("-sig")


@drawn
@given(tables("ab é猫,;\t\"'\x85\u2028"), st.data())
def test_a_table_reads_the_same_in_every_form(read, rows, data):
    delimiter = data.draw(st.sampled_from(",;\t"))
    quoting = data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    order = data.draw(st.permutations(range(data.draw(st.integers(2, 4)))))
    spell = data.draw(st.sampled_from([str, str.upper, str.title, " {} ".format]))

    def line(cells):
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter, quoting=quoting).writerow(cells[i] for i in order)
        return out.getvalue().removesuffix("\r\n")

    title = data.draw(st.sampled_from([[], ["My reviews"], ['A 5" disk; labelled, 2024', ""]]))
    lines = [*title, line([*map(spell, COLUMNS), "id", "note"])]
    for number, row in enumerate(rows):
        lines.append(line([*row, number, ""]))
        lines += [line([""] * 4)] * data.draw(st.integers(0, 1))
    content, encoding = data.draw(saved(lines))
    assert read(content, encoding=encoding) == rows


def test_a_tab_in_every_quoted_cell_is_part_of_the_text(read):
    assert read('label\ttext\npos\t"a\tb"\nneg\t"c\td"\n') == [("pos", "a\tb"), ("neg", "c\td")]


@drawn
@given(tables('ab 猫,\n"\\'), st.booleans(), st.data())
def test_json_lines_read_the_same(read, rows, escaped, data):
    lines = [json.dumps({"Text": t, "n": [1], "label": y}, ensure_ascii=escaped) for y, t in rows]
    content, encoding = data.draw(saved(lines))
    assert read(content, encoding=encoding) == rows


@drawn
@given(tables('a "').filter(lambda rows: all(text.strip('" ') for _, text in rows)))
def test_plain_quotation_marks_never_swallow_a_tsv_row(read, rows):
    content = "label\ttext\n" + "".join(f"{label}\t{text}\n" for label, text in rows)
    assert [label for label, _ in read(content)] == [label for label, _ in rows]
    assert read(content + 'pos\ta "b"')[:-1] == rows  # this last row shows that nothing is quoted


@drawn
@given(st.binary(max_size=4) | st.text('",\n\t{}[', max_size=4).map(str.encode), st.data())
def test_damage_gives_rows_or_a_one_line_error(read, noise, data):
    clean = data.draw(
        st.sampled_from(
            [b'label,text\npos,"a, b"\nneg,c\n', b'{"label": 1, "text": "a"}\n{"label": "b"}']
        )
    )
    start = data.draw(st.integers(0, len(clean)))
    stop = data.draw(st.integers(start, len(clean)))
    try:
        rows = read(clean[:start] + noise + clean[stop:])
    except ValueError as error:
        assert re.fullmatch(r".*table\.csv, line \d+: .+", str(error))
    else:
        assert rows and all(map(all, rows))


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_quoted_cell_may_hold_line_breaks(read, delimiter):
    content = f'label{delimiter}text\npos{delimiter}"a, b\n\nc"\nneg{delimiter}d'
    assert read(content) == [("pos", "a, b\n\nc"), ("neg", "d")]


def test_a_csv_file_that_reads_two_ways_is_asked_about(read):
    content = 'label,text\npos,"a\nneg,b"\n'
    with pytest.raises(ValueError, match="line 2: .*--no-quoted"):
        read(content)
    assert read(content, quoted=False) == [("pos", '"a'), ("neg", 'b"')]
    assert read(content, quoted=True) == [("pos", "a\nneg,b")]


def test_a_backslash_escapes_a_quotation_mark_only_where_it_must(read):
    escaped = 'label,text\npos,"a \\"b\\" c"\nneg,"d, \\"e\\" \\\\"\n'
    assert read(escaped) == [("pos", 'a "b" c'), ("neg", 'd, "e" \\')]
    assert read('label,text\npos,"a, C:\\"\nneg,b\n') == [("pos", "a, C:\\"), ("neg", "b")]
    assert read('label\ttext\npos\t"a \\"b\\" c" d\n') == [("pos", '"a \\"b\\" c" d')]


def test_a_repeated_header_is_no_class(read):
    assert read("label,text\npos,a\nlabel,text\nneg,b") == [("pos", "a"), ("neg", "b")]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ('a b,pos\n"c, d",neg\n', (2, 1)),
        ("pos;a b\nneg;c, d\n", (1, 2)),
        ("pos\ta b\tby Ada\nneg\tc, d\n", (1, 2)),
        ("pos|a b\nlabel|text\nneg|c, d\nlabel|text\n", (1, 2)),
        ("Label|Text\npos|a b\nneg|c, d\n", (1, 2)),
        ("label\ttext\npos\ta b\tby Ada\nneg\tc, d\tby Bo\n", COLUMNS),
        ("label\tbody\npos\ta b\nneg\tc, d\n", ("label", 2)),
        (',0,1\n0,pos,a b\n1,neg,"c, d"\n', (0, 1)),
        ("sep=;\nlabel;text\npos;a b\nneg;c, d\n", COLUMNS),
        ("__label__pos a b\n\nc, d __label__neg\n", COLUMNS),
        ('[{"label": "pos", "text": "a b"},\n {"text": "c, d", "label": "neg"}]\n', COLUMNS),
        ('[["pos", "a b"], ["neg", "c, d"]]', (1, 2)),
    ],
)
def test_the_common_public_formats(read, content, columns):
    assert read(content, columns=columns) == [("pos", "a b"), ("neg", "c, d")]


def test_row_names_with_no_title_do_not_shift_the_columns(read):
    content = '"label"\t"text"\n' + "".join(f'"{i}"\t"pos"\t"a"\n' for i in (1, 2, 3))
    assert read(content) == [("pos", "a")] * 3


def test_a_title_is_passed_over_aloud(read):
    with pytest.warns(DataWarning, match="2 lines above the header"):
        assert read("Reviews,2024\nby Ada\nlabel,text\npos,a") == [("pos", "a")]


def test_a_very_long_cell_changes_nothing_else(read):
    limit, long = csv.field_size_limit(), "a" * 200_000
    assert read(f'label,text\n"pos","{long}"\n"neg",b') == [("pos", long), ("neg", "b")]
    assert csv.field_size_limit() == limit


def test_json_numbers_and_booleans_are_labels(read):
    content = '{"label": 1, "text": "a"}\n{"label": true, "text": 2.50}'
    assert read(content) == [("1", "a"), ("true", "2.50")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "line 1: the file is empty"),
        ("a,b\n" * 3 + "label,text\npos,a", "line 4: the header has 3 lines above it"),
        ("a,b\n" * 500 + "label,text\npos,a", "line 501: the header has 500 lines"),
        ("label,text\npos,a, b\nneg,c, d", "line 2: expected 2 cells"),
        ("label,text\n" + 'pos,"a"\n' * 20 + 'neg,"b"c"', "line 22: a quoted cell"),
        ("__label__a b\n__label__a __label__b c", "line 2: a text has one label"),
        ('[{"label": "a", "text": "b"},\n{"label" 1}]', "line 2: this is not JSON"),
        ('{"label": "a", "body": "b"}', "line 1: no record has the key 'text', only 'body'"),
        ("label,text\n,\n", "line 1: there are no rows"),
        ("\nclass,text\npos,a", "line 2: expected a header .* found 'class,text'"),
        ("label,text,Text\npos,a,b", "line 1: expected one column 'text', found 2"),
        ("label,text\npos,a\n,b", "line 3: 'label' is missing"),
        ("label,text\npos,a\n\nneg", "line 4: expected 2 cells .* found 1"),
        ('label,text\npos,"a,\nb\nc"\nneg,a,b', "line 5: expected 2 cells .* found 3"),
        ('label\ttext\npos\t"a" b\nneg\tc\td', "line 3: expected 2 cells"),
        ('label,text\npos,"a, b"\nneg,"c, d\npos,e', "line 3: a quoted cell is not closed"),
        ("label,text\r\npos,a\r\nneg,我们".encode("gbk"), "line 3: this is not utf-8 .*--encoding"),
        ("label,text".encode("utf-16-le"), "line 1: a zero byte .*--encoding"),
        ('{"label": "a", "text": "b"}\n{"text": "c"}', "line 2: 'label' is missing"),
        ('{"label": ["a"], "text": "b"}', "line 1: expected text or a number for 'label'"),
        ('{"label": "\\ud800", "text": "b"}', "line 1: expected text or a number"),
        ('{"label": "a", "text": "b"}\n[1]', "line 2: expected a JSON object"),
    ],
)
def test_a_fault_is_named_by_its_line(read, content, message):
    with pytest.raises(ValueError, match=f"table.csv, {message}"):
        read(content)
