"""Each way in which the machine can stop a stage ends in one line. `Study.run` sees tracebacks."""

import signal
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.study import TINY_CUSTOM, Study, own_photos

# One worker, so that the study is built once.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("failures")]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    data = own_photos(folder / "photos", [f"{n}.png" for n in range(12)])
    study = Study(folder / "s", "custom", *data, *TINY_CUSTOM)
    study.repro("features")
    return study


@pytest.fixture
def startup(study, tmp_path, monkeypatch):
    """Has each Python run some code as it starts."""
    monkeypatch.setitem(study.environment, "PYTHONPATH", str(tmp_path))
    return (tmp_path / "sitecustomize.py").write_text


def last_line(study, *stage):
    done = study.run("python", f"stages/{stage[0]}.py", *stage[1:], succeeds=False)
    return done.stderr.splitlines()[-1]


INTERRUPT = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event in ("import", "open") and str(arguments[0]).endswith({moment!r}):
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(interrupt)
"""


@pytest.mark.parametrize("moment", ["torch.nn", "corpora/huang.json"])
def test_ctrl_c(study, startup, moment):
    startup(INTERRUPT.format(moment=moment))
    options = {"cwd": study.folder, "env": study.environment, "capture_output": True, "text": True}
    done = subprocess.run(["python", "stages/train.py", "best"], **options)
    assert done.returncode == 128 + signal.SIGINT and "Traceback" not in done.stderr
    assert done.stderr.endswith("interrupted; run the same command again to go on\n")


def test_ctrl_c_in_a_command(study, startup):
    startup(INTERRUPT.format(moment="captions.csv"))
    done = study.run("rlcap", "check", "../captions.csv", succeeds=False)
    assert done.stderr.strip() == "interrupted; run the same command again to go on"


def test_too_little_memory(study):
    text = (study.folder / "params.yaml").read_text(encoding="utf-8")
    with study.params() as values:
        values["runs"]["best"]["network"]["word_size"] = 2**48  # more than can be addressed
    try:
        assert last_line(study, "train", "best").startswith("error: out of memory; lower")
    finally:
        (study.folder / "params.yaml").write_text(text, encoding="utf-8")


class RefusingProxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("obstacle", ["proxy", "closed port"])
def test_an_unreachable_hub(study, startup, tmp_path, monkeypatch, obstacle):
    startup("import time; time.sleep = lambda _: None")  # between its attempts
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusingProxy) as proxy, socket.socket() as closed:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        closed.bind(("127.0.0.1", 0))
        rest = {k: v for k, v in study.environment.items() if not k.lower().endswith("_proxy")}
        rest |= {
            "HF_HUB_CACHE": str(tmp_path),
            "HF_ENDPOINT": f"https://127.0.0.1:{closed.getsockname()[1]}",
        }
        if obstacle == "proxy":
            rest["https_proxy"] = f"http://127.0.0.1:{proxy.server_port}"
        monkeypatch.setattr(study, "environment", rest)
        done = study.run("python", "stages/features.py", "siglip", succeeds=False)
        proxy.shutdown()
    _, line = done.stderr.splitlines()
    assert line.startswith("error: cannot get config.json") and "check the network" in line


OLD_DRIVER = """
import torch, warnings
def is_available():
    warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old. Please update")
    return False
torch.cuda.is_available = is_available
"""


@pytest.mark.parametrize("sign", ["warning", "nvidia-smi"])
def test_a_gpu_that_pytorch_cannot_use(study, startup, tmp_path, monkeypatch, sign):
    monkeypatch.delitem(study.environment, "RLCAP_DEVICE")
    monkeypatch.delitem(study.environment, "CUDA_VISIBLE_DEVICES", raising=False)
    if sign == "warning":
        startup(OLD_DRIVER)
    else:
        startup("import torch; torch.cuda.is_available = lambda: False")
        (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA H100'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setitem(study.environment, "PATH", f"{tmp_path}:{study.environment['PATH']}")
    line = last_line(study, "train", "best")
    assert "PyTorch cannot use it" in line and "RLCAP_DEVICE=cpu" in line
    assert ("driver on your system is too old" in line) == (sign == "warning")
    study.environment["RLCAP_DEVICE"] = "cpu"
    assert "device: cpu" in study.stage("train", "best").stderr
