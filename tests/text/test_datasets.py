"""`npseq data`, against a server on this machine."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from npseq.cli import main
from npseq.text import datasets, read_table
from npseq.text.datasets import SOURCES, fetch

pooch = pytest.importorskip("pooch")
DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not here")


@pytest.fixture(autouse=True)
def no_proxy_and_no_pauses(monkeypatch):
    monkeypatch.setattr(datasets, "PAUSES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = httpd.files.get(self.path)
            httpd.requests += 1
            usual = 404 if body is None else 200
            self.send_response(httpd.faults.pop(0) if httpd.faults else usual)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    def offer(name, contents):
        source = SOURCES[name]
        for file, body in zip(source.files, contents):
            httpd.files[f"/{source.repository}/{source.commit}/{file}"] = body

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.offer, httpd.faults, httpd.requests = {}, offer, [], 0
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield httpd
        httpd.shutdown()


@needs_data
@pytest.mark.parametrize("name", SOURCES)
def test_originals_become_the_prepared_files(name, server, tmp_path, capsys):
    originals = [Path("original", name, Path(file).name) for file in SOURCES[name].files]
    server.offer(name, [(DATA / path).read_bytes() for path in originals])
    assert main(["data", name, str(tmp_path), "--server", server.url]) == 0
    assert SOURCES[name].credit in capsys.readouterr().out
    for path in [*originals, *(p.relative_to(DATA) for p in DATA.glob(f"{name}/*"))]:
        assert (tmp_path / path).read_bytes() == (DATA / path).read_bytes()


@needs_data
@pytest.mark.parametrize("file", ["mr/train.tsv", "mr/test.tsv", "csl/train.tsv", "csl/test.tsv"])
def test_quotation_marks_in_the_prepared_tables_are_plain_text(file):
    lines = (DATA / file).read_text("utf-8").split("\n")[1:-1]
    assert ["\t".join(row.cells) for row in read_table(DATA / file, ("label", "text"))] == lines


@pytest.fixture
def play(server, monkeypatch):
    text = b"To be, or."
    files = {"input.txt": hashlib.sha256(text).hexdigest()}
    monkeypatch.setitem(SOURCES, "shakespeare", SOURCES["shakespeare"]._replace(files=files))
    server.offer("shakespeare", [text])


def test_a_busy_server_is_tried_again_and_pooch_is_left_as_it_was(server, play, tmp_path):
    logger = pooch.get_logger()
    before, server.faults = (logger.level, logger.disabled), [503, 429, 502]
    assert fetch("shakespeare", tmp_path, server.url)[1].read_text() == "."
    assert (logger.level, logger.disabled) == before


@pytest.mark.parametrize(("status", "tries"), [(503, 4), (403, 1)])
def test_only_a_passing_fault_is_tried_again_and_not_for_ever(server, tmp_path, status, tries):
    server.faults = [status] * 9
    with pytest.raises(ConnectionError, match=str(status)):
        fetch("jsb", tmp_path, server.url)
    assert server.requests == tries


def test_a_silent_server_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "TIMEOUT", 0.02)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ConnectionError, match="Timeout"):
            fetch("jsb", tmp_path, url)


def test_files_are_fetched_once_and_edits_are_kept(server, play, tmp_path):
    train, test = fetch("shakespeare", tmp_path, server.url)
    assert (train.read_text(), test.read_text()) == ("To be, or", ".")

    server.files.clear()
    train.write_text("mine")
    with pytest.raises(ValueError, match="exists with other contents"):
        fetch("shakespeare", tmp_path, server.url)
    assert train.read_text() == "mine"


@pytest.mark.parametrize(("contents", "message"), [([b"other"], "checksum"), ([], "404")])
def test_a_wrong_or_missing_file_is_reported(server, tmp_path, capsys, contents, message):
    server.offer("jsb", contents)
    assert main(["data", "jsb", str(tmp_path), "--server", server.url]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_an_unreachable_server_is_reported(tmp_path, capsys):
    with socket.socket() as silent:  # holds a port and does not listen on it
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert main(["data", "jsb", str(tmp_path), "--server", url]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"cannot reach {url}" in line
