import io
import json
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
    assert "validation" in (folder / "curves.svg").read_text()


@pytest.mark.parametrize(
    ("task", "scores"),
    [
        ("classify", "loss accuracy"),
        ("tag", "loss accuracy f1"),
        ("lm", "loss perplexity"),
        ("translate", "loss perplexity bleu"),
    ],
)
def test_evaluate_and_predict(npseq, task, scores):
    assert list(json.loads(npseq(f"evaluate {task} {NAMES[task]} --json")[1])) == scores.split()
    assert npseq(f"evaluate {task} {NAMES[task]}")[1].split()[::2] == scores.split()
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
        ("evaluate classify bad", "label,text\npos,a\nPos,b", "line 3: the model has no label"),
        ("evaluate tag bad", "a O\nb B-ORG", "line 2: the model has no label 'B-ORG'"),
        ("predict translate bad", "a\n" + "b " * 501, "line 2: 501 tokens"),
        ("predict bad", "hello", "bad is not a model"),
        ("predict nowhere", "", "nowhere: No such file"),
        ("predict classify --beam 2 bad", "a", "--beam does not apply"),
        ("sample classify", "", "only a language model"),
        ("sample lm --top-p 0", "", "top_p must be"),
        ("sample lm --length 0", "", "--length must be"),
        ("train lm verse.txt --out x --model cnn", "", "--model must be one of lstm"),
        ("train lm verse.txt --out x --heads 2", "", "--heads does not apply"),
        ("train lm verse.txt --out x --model transformer --heads 3", "", "3"),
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
        assert (status, err) == (0, "") or (err.startswith("npseq: bad, line ") and status == 1)
        assert err.count("\n") == status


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
