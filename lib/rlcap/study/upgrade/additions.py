"""The policies and rewards that a user added to the first release, in the way that its manual gave.

They were listed in three files that have gone or changed, so Git alone would find conflicts.
"""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlcap.files import read_text, write_text
from rlcap.study.git import git

LIB = "lib/rlcap"
CONFIG, MODEL, REWARDS = (
    f"{LIB}/{name}.py" for name in ("config", "models/model", "training/rewards")
)
NETWORKS, RUNS = f"{LIB}/settings/networks.py", f"{LIB}/settings/runs.py"
NEW_IMPORTS = {
    "from rlcap.config import Network\n": "from rlcap.settings.networks import Network\n",
    "rlcap.data.vocabulary": "rlcap.text.vocabulary",
    "rlcap.metrics.ngrams": "rlcap.ngrams.counting",
    "rlcap.metrics.cider": "rlcap.ngrams.cider",
    "rlcap.device": "rlcap.runtime.device",
}
REWARD_HEADER = """import torch
from torch import Tensor

from rlcap.data.batches import Batch, Dataset
from rlcap.rewards.base import Reward, reference_reward
"""


@dataclass
class Additions:
    policies: dict[str, tuple[str, str]] = field(default_factory=dict)  # as in `ARCHITECTURES`
    rewards: dict[str, str] = field(default_factory=dict)  # the text of each one's file
    settled: list[str] = field(default_factory=list)  # files with no edits but those
    own_files: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        policies = [f"your policy {name} gets its line in {NETWORKS}" for name in self.policies]
        return policies + [f"your reward {n} moves to {LIB}/rewards/{n}.py" for n in self.rewards]

    def carry_over(self, study: Path, theirs: str) -> None:
        """In the middle of the merge."""
        for path in self.settled:
            if git(study, "ls-tree", theirs, path):
                git(study, "checkout", theirs, "--", path)
            else:
                git(study, "rm", "--force", "--ignore-unmatch", "--", path)
        texts = {path: read_text(study / path) for path in (NETWORKS, RUNS, *self.own_files)}
        for name, (kind, where) in self.policies.items():
            line = f'    "{name}": ({kind}, "{where}"),\n'
            texts[NETWORKS] = texts[NETWORKS].replace("}\nNETWORKS", line + "}\nNETWORKS")
        for name, text in self.rewards.items():
            line = "    cider: Weight = 0.0\n"
            texts[RUNS] = texts[RUNS].replace(line, line + line.replace("cider", name))
            texts[f"{LIB}/rewards/{name}.py"] = text
        for path, text in texts.items():
            for old, new in NEW_IMPORTS.items():
                text = text.replace(old, new)
            write_text(study / path, text)
        git(study, "add", "--", *texts)


def find_additions(study: Path, base: str) -> Additions:
    found = Additions()
    known = set(git(study, "ls-tree", "-r", "--name-only", base, LIB).splitlines())
    files = (path.relative_to(study).as_posix() for path in sorted((study / LIB).rglob("*.py")))
    found.own_files = [path for path in files if path not in known]
    try:
        now = {path: ast.parse(read_text(study / path)) for path in (CONFIG, MODEL, REWARDS)}
    except (SyntaxError, FileNotFoundError):
        return found
    then = {path: ast.parse(git(study, "show", f"{base}:{path}")) for path in now}

    # Each addition is taken out of `now`. Where nothing else is left, the file is settled.
    for name, kind in _take_entries(now[MODEL], then[MODEL], "ARCHITECTURES").items():
        line = next((each for each in now[MODEL].body if _imports_policy(each, kind)), None)
        if isinstance(line, ast.ImportFrom) and line.module:
            module = line.module.removeprefix("rlcap.models.")
            source = read_text(study / LIB / "models" / f"{module.replace('.', '/')}.py")
            found.policies[name] = _settings_type(source), f"{module}.{ast.unparse(kind)}"
        else:
            then[MODEL].body.clear()
    kinds = [ast.Name(where.rpartition(".")[2]) for _, where in found.policies.values()]
    before = list(map(ast.dump, then[MODEL].body))
    now[MODEL].body = [
        line
        for line in now[MODEL].body
        if ast.dump(line) in before or not any(_imports_policy(line, kind) for kind in kinds)
    ]

    if makers := _take_entries(now[REWARDS], then[REWARDS], "makers"):
        source, before = read_text(study / REWARDS), list(map(ast.dump, then[REWARDS].body))
        names = [
            getattr(line, "name", None) for line in then[REWARDS].body if hasattr(line, "name")
        ]
        own = [
            n
            for n in now[REWARDS].body
            if ast.dump(n) not in before and getattr(n, "name", "") not in names
        ]
        now[REWARDS].body = [line for line in now[REWARDS].body if line not in own]
        parts = [REWARD_HEADER.rstrip(), *(_text(source, line) for line in own)]
        for name, maker in makers.items():
            made = (
                ast.unparse(maker.body)
                if isinstance(maker, ast.Lambda)
                else f"{ast.unparse(maker)}()"
            )
            last = f"def make_reward(dataset, embedding):\n    return {made}\n"
            found.rewards[name] = "\n\n\n".join([*parts, last])

    for node in ast.walk(now[CONFIG]):
        if isinstance(node, ast.Tuple):
            node.elts = [
                e for e in node.elts if getattr(e, "value", None) not in list(found.policies)
            ]
        elif isinstance(node, ast.ClassDef) and node.name == "RewardWeights":
            node.body = [n for n in node.body if ast.unparse(n).split(":")[0] not in found.rewards]
    found.settled = [path for path in now if ast.dump(now[path]) == ast.dump(then[path])]
    return found


def _take_entries(now: ast.Module, then: ast.Module, name: str) -> dict[str, ast.expr]:
    """Remove the new entries of the dictionary that is assigned to `name`, and return them."""

    def entries(module: ast.Module) -> Any:
        lines = (n for n in ast.walk(module) if isinstance(n, ast.Assign | ast.AnnAssign))
        tables = (n.value for n in lines if re.match(rf"{name}\b", ast.unparse(n)))
        return next((each for each in tables if isinstance(each, ast.Dict)), ast.Dict([], []))

    table, old = entries(now), [key.value for key in entries(then).keys]
    pairs = list(zip(table.keys, table.values, strict=True))
    new = {k.value: v for k, v in pairs if isinstance(k, ast.Constant) and k.value not in old}
    kept = [(key, value) for key, value in pairs if value not in new.values()]
    table.keys, table.values = [key for key, _ in kept], [value for _, value in kept]
    return {str(key): value for key, value in new.items()}


def _imports_policy(line: ast.stmt, kind: ast.expr) -> bool:
    return (
        isinstance(line, ast.ImportFrom)
        and str(line.module).startswith("rlcap.models.")
        and any(each.name == ast.unparse(kind) and not each.asname for each in line.names)
    )


def _settings_type(source: str) -> str:
    """By the sizes that a policy's file, or a class that it extends, can read."""
    if "TransformerPolicy" in source:
        return "TransformerNetwork"
    attends = re.search(
        r"attention_size|needs_regions|(Attending|Att2all|UpDown|Cascaded|SoftAda)Policy", source
    )
    return "AttendingNetwork" if attends else "Network"


def _text(source: str, node: ast.stmt) -> str:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return "\n".join(source.splitlines()[first - 1 : node.end_lineno])
