import io
import json
import re
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.data_files import NAMES, small, write

from npseq import tasks
from npseq.cli import main

drawn = settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
SMALL = "--epochs 1 --hidden 4 --embedding 4"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each task's data file, and a model named after the task."""
    folder = tmp_path_factory.mktemp("cli")
    for task in NAMES:
        tasks.train(task, write(task, folder), folder / task, epochs=1, **small())
    return folder


@pytest.fixture
def npseq(folder, monkeypatch, capsys):
    """Runs a command: (exit status, standard output, standard error)."""
    monkeypatch.chdir(folder)

    def run(command, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        return main(command.split()), *capsys.readouterr()

    return run


def test_training_reports_on_standard_error_and_plots(npseq, folder):
    pytest.importorskip("matplotlib")
    status, out, err = npseq(f"train tag names.conll --out new --plot curves.svg {SMALL}")
    assert (status, out) == (0, "")
    assert all(word in err for word in ("100%", "loss", "steps/s", "left", "f1"))
    assert "'saw', " in err and "'B-PER' 40" in err
    assert "validation" in (folder / "curves.svg").read_text()


@pytest.mark.parametrize(
    ("task", "scores"),
    [
        ("classify", "loss accuracy classes confusions"),
        ("tag", "loss accuracy f1 classes confusions"),
        ("lm", "loss perplexity unknown"),
        ("translate", "loss perplexity bleu"),
    ],
)
def test_evaluate_and_predict(npseq, task, scores):
    assert list(json.loads(npseq(f"evaluate {task} {NAMES[task]} --json")[1])) == scores.split()
    first, _, details = npseq(f"evaluate {task} {NAMES[task]}")[1].partition("\n\n")
    assert first.split()[::2] == scores.removesuffix(" classes confusions").split()
    assert ("recall" in details) == ("classes" in scores)
    lines = ["one cat", "", "三\x0c two", " ", "good"]
    status, out, _ = npseq(f"predict {task} --encoding gbk", "\r\n".join(lines).encode("gbk"))
    assert status == 0 and out.split("\n")[:-1] == list(map(str, tasks.load(task).predict(lines)))


def test_other_columns_and_encodings(npseq, folder):
    (folder / "gbk.csv").write_text("标题;类别\n好电影;正\n坏电影;负\n", "gbk")
    columns = "--text-column 标题 --label-column 类别"
    assert npseq(f"train classify gbk.csv --out zh --encoding gbk {columns} {SMALL}")[0] == 0
    same = npseq("evaluate zh gbk.csv --encoding gbk")
    (folder / "utf8.csv").write_text("类别,text\n正,好电影\n负,坏电影\n", "utf-8")
    assert same[0] == 0 and npseq("evaluate zh utf8.csv --text-column text") == same


def test_the_command_that_an_error_shows_reads_a_table_with_no_header(npseq, folder):
    (folder / "bare").write_text("1\ta good film\tpos\n2\ta bad film\tneg\n3\tso good\tpos\n")
    status, _, err = npseq(f"train classify bare --out bare.model {SMALL}")
    assert status == 1 and err.endswith("--label-column 3 --text-column 2\n")
    assert "'pos' 2, 'neg' 1" in npseq(err.rpartition(" npseq ")[2])[2]
    assert (
        npseq("predict bare.model bare")[1]
        == npseq("predict bare.model", b"a good film\na bad film\nso good")[1]
    )
    assert npseq("evaluate bare.model reviews.csv")[::2] == (0, "")  # by the usual header


def test_bad_rows_are_listed_and_rows_with_no_text_counted(npseq, folder):
    rows = ["a,one", "b,", "b,two, three", ",four", 'a,"five" six', "b,seven", "a," + "x " * 20_001]
    (folder / "rough").write_text("label,text\n" + "\n".join([*rows, *['b,"c, d"'] * 2]))
    command = f"train classify rough --out rough.model {SMALL}"
    assert "line 4: " in npseq(command)[2]
    status, _, err = npseq(command + " --skip-bad-rows")
    assert status == 0 and re.findall(r"line (\d): passed over", err) == list("4568")
    assert "1 row with no text: line 3" in err and "'b' 3, 'a' 1" in err


@pytest.mark.parametrize(
    "content",
    [
        'id,Text\n1,"good\nfilm"\n\n2,\n3,"bad, very"\n',
        "Reviews\ntext;id\ngood film;1\n;\nbad, very;3\n",
        "text\ngood film\n\nbad, very\n",
        '{"text": "good film"}\n{"text": null}\n{"text": "bad, very"}',
        '[\n {\n  "text": "good film"}, {"id": 2},\n {"text": "bad, very"}\n]',
        "__label__a good film\n__label__b\nbad, very",
    ],
)
def test_predict_gives_one_answer_for_each_record(npseq, folder, content):
    expected = npseq("predict classify --top 2", b"good film\n\nbad, very")[1]
    assert re.fullmatch(r"((\w+\t0\.\d{4}\s){2}\n?){2}", expected)
    (folder / "new.csv").write_text(content)
    assert npseq("predict classify new.csv --top 2")[1] == expected
    if content[0] != "R":  # its first line shows that it is a table
        assert npseq("predict classify --top 2", content.encode())[1] == expected
    assert npseq("predict classify new.csv --lines")[1].count("\n") == len(content.splitlines())


@pytest.mark.parametrize("name", ["new.conll", "test.txt", "test.tsv", "eng.testa", "-"])
def test_the_tagger_answers_each_sentence_of_a_conll_file(npseq, folder, name):
    content = (folder / "names.conll").read_bytes()
    (folder / name).write_bytes(content)
    answers = npseq(f"predict tag {name}", content)[1].splitlines()
    assert len(answers) == 40 and all(" saw/" in answer for answer in answers)
    assert npseq(f"predict tag {name} --lines", content)[1].count("\n") == content.count(b"\n")


def test_the_tagger_takes_plain_text_with_a_tag_in_it_for_plain_text(npseq):
    assert npseq("predict tag", b"Ada has type O\nBo has type A\n")[1].count("\n") == 2


def test_a_closed_standard_error_does_not_end_a_run(folder):
    arguments = f"-m npseq train lm verse.txt --out unheard {SMALL}".split()
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, stderr=subprocess.PIPE) as p:
        p.stderr.close()
    assert p.returncode == 0 and tasks.load(folder / "unheard").finished


def test_sample(npseq):
    command = "sample lm --prompt the --length 9 --top-k 5 --top-p 0.9 --temperature 2 --seed 1"
    status, out, _ = npseq(command)
    assert status == 0 and out.startswith("the") and len(out) == 13 and npseq(command)[1] == out


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("train classify bad --out x", "label,text\na,b\na,c", "bad, line 2: every label"),
        ("train classify bad --out x", "", "bad, line 1: the file is empty"),
        ("train classify bad --out x", "label,text\na,b\nA.,c\na,d", "line 3: the label 'A.'"),
        ("train tag bad --out x", "a O\nb O", "bad, line 1: every label"),
        ("train translate bad --out x", "source,target\na,b\nc," + "d " * 501, "line 3: 501"),
        ("train lm bad --lines --out x", "a\n" + "b" * 2049, "line 2: 2,049 tokens"),
        ("train classify bad --out x", "label,text\nPos,a\npos,b\nneg,c", "'pos' looks like 'Pos'"),
        ("train classify bad --out x", "label,text\na,b\n#N/A,c\nb,d", "line 3: expected a label"),
        ("train classify bad --out x", "label,text\n1,b\nNaN,c\n0,d", "line 3: expected a label"),
        (
            "train classify bad --out x",
            "label,text\n1,b\n0,c\nTotal,2",
            "line 4: the label 'Total'",
        ),
        ("train classify bad --out x", "PK\3\4", "Excel workbook"),
        ("train classify bad --out x --target bad", "a", "--target does not apply"),
        ("train translate bad --out x --target verse.txt", "a", "has 1 line and verse.txt has 40"),
        ("predict translate bad", "one\n" + "one " * 501, "line 2: 501 tokens"),
        ("predict classify bad --text-column x", "a,b\nc,d", "expected a header with 'x'"),
        ("predict classify bad --top 0", "a", "--top must be"),
        ("predict tag bad --top 2", "a", "--top does not apply"),
        ("train lm missing --out nowhere/", "", "not a file"),
        (f"train lm missing --out {'x' * 250}", "", "too long"),
        ("predict bad", "hello", "bad is not a model"),
        ("predict nowhere", "", "nowhere: No such file"),
        ("predict classify --beam 2 bad", "a", "--beam does not apply"),
        ("sample classify", "", "only a language model"),
        ("sample lm --top-p 0", "", "top_p must be"),
        ("sample lm --length 0", "", "--length must be"),
        ("train lm verse.txt --out x --model cnn", "", "--model must be one of lstm"),
        ("train lm verse.txt --out x --heads 2", "", "--heads does not apply"),
        ("train lm verse.txt --out x --model transformer --heads 3 --hidden 8", "", "3"),
        ("train lm verse.txt --out x --minutes nan", "", "--minutes must be"),
        ("train lm verse.txt --out nowhere/x", "", "cannot write nowhere/x"),
        ("train lm verse.txt --out .", "", "not a file"),
        ("train lm verse.txt --out x --plot verse.txt", "", "--plot"),
        ("data mnist .", "", "choose from mr"),
    ],
)
def test_a_refusal_is_one_line(npseq, folder, command, content, message):
    (folder / "bad").write_text(content)
    status, _, err = npseq(command)
    assert status == 1 and err.count("\n") == 1 and message in err
    assert not (folder / "x").exists()


@st.composite
def damaged(draw, content):
    start = draw(st.integers(0, len(content) - 1))
    removed = draw(st.sampled_from([0, 1, 5, len(content)]))
    noise = draw(st.binary(max_size=3) | st.text('"\n\t, ', max_size=3).map(str.encode))
    return content[:start] + noise + content[start + removed :]


@drawn
@given(st.sampled_from(list(NAMES)), st.data())
def test_a_damaged_data_file_never_ends_in_a_traceback(npseq, folder, task, data):
    (folder / "bad").write_bytes(data.draw(damaged((folder / NAMES[task]).read_bytes()[:80])))
    for command in (f"train {task} bad --out y --quiet {SMALL}", f"evaluate {task} bad"):
        status, _, err = npseq(command)
        assert all(line.startswith("npseq: bad") for line in err.splitlines())
        assert status == 0 or err.splitlines()[-1].startswith("npseq: bad, line ")


@drawn
@given(st.sampled_from(list(NAMES)), st.data())
def test_a_damaged_model_is_refused_or_unharmed(npseq, folder, task, data):
    (folder / "bad").write_bytes(data.draw(damaged((folder / task).read_bytes())))
    status, out, err = npseq("predict bad", b"one")
    if status == 0:
        assert out == npseq(f"predict {task}", b"one")[1]
    else:
        assert err.startswith("npseq: bad ") and err.count("\n") == 1


def test_predict_answers_a_line_before_the_next_is_typed(folder):
    command = [sys.executable, "-m", "npseq", "predict", folder / "classify"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as p:
        p.stdin.write(b"good\n")
        assert p.stdout.readline().strip() in (b"pos", b"neg")
    assert p.returncode == 0


def test_run_leaves_the_arguments_and_the_status_to_the_script(tmp_path):
    (tmp_path / "script.py").write_text("import sys; print(sys.argv[1:]); sys.exit(7)")
    command = [sys.executable, "-m", "npseq", "run", tmp_path / "script.py", "--help", "--", "x"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (7, "['--help', '--', 'x']\n")
