"""Downloading, from a hub on this machine. Its settings are read on import, hence the processes."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.checkpoints import tiny_bert, tiny_gpt2

from npseq import models

COMMIT = "0123456789" * 4
PROGRAM = """
import sys
from npseq import models
for name in sys.argv[1:]:
    try:
        print(type(models.from_pretrained(name)).__name__)
    except (OSError, ValueError) as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    """Serves /OWNER/NAME/resolve/REVISION/FILE from the folder NAME."""

    def do_HEAD(self):
        parts = self.path.split("/")
        if len(parts) != 6:
            return self.send_error(404)
        _, _, name, _, revision, file = parts
        self.server.asked.append((name, revision, file))
        if not (path := self.server.root / name / file).is_file():
            return self.send_error({"private": 401, "broken": 500}.get(name, 404))
        content = path.read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_GET = do_HEAD

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.asked = tmp_path / "hub", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound, so nothing else can have it, but not listening
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def load(tmp_path):
    def load(port, *names, **settings):
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))}
        environment |= {"HF_HOME": str(tmp_path / "home"), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "no_proxy": "*", **settings}
        command = [sys.executable, "-c", PROGRAM, *names]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return load


def test_a_model_is_downloaded_from_one_commit_and_then_needs_no_hub(hub, closed_port, load):
    (tiny_gpt2(hub.root / "gpt") / "modeling.py").write_text("raise SystemExit(1)")
    assert load(hub.server_port, "hf://someone/gpt") == ["GPT2"]
    assert {(revision, file) for _, revision, file in hub.asked} == {
        ("main", "config.json"), (COMMIT, "tokenizer.json"), (COMMIT, "model.safetensors")
    }  # fmt: skip
    assert load(closed_port, "hf://someone/gpt") == ["GPT2"]


def test_what_the_hub_lacks_or_npseq_cannot_run_gets_one_line(hub, load):
    tiny_bert(hub.root / "other", model_type="roberta")
    (tiny_bert(hub.root / "pickled") / "model.safetensors").unlink()
    problems = {
        "other": 'model_type "roberta"',
        "pickled": "has no model.safetensors",
        "misspelt": "has no such model",
        "private": "HF_TOKEN",
        "broken": "cannot be fetched",
    }
    lines = load(hub.server_port, *[f"hf://someone/{name}" for name in problems])
    for line, (name, problem) in zip(lines, problems.items(), strict=True):
        assert line.startswith(f"hf://someone/{name}") and problem in line
    assert {file for name, _, file in hub.asked if name == "other"} == {"config.json"}


@pytest.mark.parametrize("settings", [{}, {"HF_HUB_OFFLINE": "1"}])
def test_a_hub_that_cannot_be_reached_gets_one_line(closed_port, load, settings):
    (line,) = load(closed_port, "hf://someone/gpt", **settings)
    assert f"127.0.0.1:{closed_port}" in line and "HF_ENDPOINT" in line


def test_only_a_name_with_the_scheme_is_fetched(hub, load):
    tiny_gpt2(hub.root / "gpt")
    bare, *malformed = load(hub.server_port, "someone/gpt", "hf://gpt", "hf://../gpt", "hf://a/b/c")
    assert bare == "someone/gpt is not a folder. To download a model, write hf://someone/gpt"
    assert ["hf://OWNER/NAME" in line for line in malformed] == [True] * 3
    assert hub.asked == []


def test_only_downloading_needs_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.chdir(tmp_path)
    tiny_gpt2("someone/gpt")
    assert isinstance(models.from_pretrained("someone/gpt"), models.GPT2)
    with pytest.raises(ImportError, match=r"npseq\[pretrained\]"):
        models.from_pretrained("hf://someone/gpt")
