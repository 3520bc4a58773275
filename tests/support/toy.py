"""A DVC project whose stages are lines of shell."""

import subprocess
import time

import psutil
import yaml

from support.study import PROJECT, Study


class Toy(Study):
    def create(self, stages):
        (self.folder / ".dvc").mkdir(parents=True)
        for name in (".dvc/config", ".dvc/.gitignore"):
            (self.folder / name).write_bytes((PROJECT / name).read_bytes())
        self.run("git", "init")
        self.write("dvc.yaml", yaml.safe_dump({"stages": stages}, sort_keys=False))

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()


def stage(command, out, *deps, **more):
    return {"cmd": command, "outs": [out], **({"deps": list(deps)} if deps else {}), **more}


def launch(study, *arguments):
    """`rlcap repro` as a terminal starts it, in a process group of its own."""
    return subprocess.Popen(
        ["rlcap", "repro", *arguments],
        cwd=study.folder,
        env=study.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def processes_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(folder)]
