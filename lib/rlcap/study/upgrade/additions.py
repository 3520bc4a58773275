"""The policies and rewards that a user added to the first release, in the way that its manual gave.

They were listed in three files that have gone or changed, so Git alone would find conflicts.
"""

import ast
import re
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import NamedTuple

from rlcap.files import read_text, write_text
from rlcap.settings.networks import NETWORKS, AttendingNetwork, Network, TransformerNetwork
from rlcap.study.git import git
from rlcap.study.upgrade.imports import repoint_imports

LIB = "lib/rlcap"
CODE = (LIB, "stages")
OLD_CONFIG, OLD_REWARDS = f"{LIB}/config.py", f"{LIB}/training/rewards.py"
MODEL = f"{LIB}/models/model.py"
NETWORK_SETTINGS, RUN_SETTINGS = f"{LIB}/settings/networks.py", f"{LIB}/settings/runs.py"
OLD_METRICS, NGRAMS = f"{LIB}/metrics/", f"{LIB}/ngrams/"
AFTER_THE_WEIGHTS = "\n\n@dataclass(frozen=True, kw_only=True)\nclass Run("  # in RUN_SETTINGS


@dataclass(frozen=True)
class OwnPolicy:
    module: str  # in `rlcap.models`
    class_name: str
    source: str

    @property
    def base(self) -> type[Network]:
        """The type of settings that its own class calls for, or the class that it extends."""
        if "TransformerPolicy" in self.source:
            return TransformerNetwork
        attends = r"needs_regions *= *True|(Attending|Att2all|UpDown|Cascaded|SoftAda)Policy"
        return AttendingNetwork if re.search(attends, self.source) else Network

    @property
    def further_sizes(self) -> list[str]:
        """Every network then had every size, so it may read some that `base` lacks."""
        lacking = [key for key in NETWORKS.fields if key not in self.base.__dataclass_fields__]
        return [key for key in lacking if re.search(rf"\.{key}\b", self.source)]

    @property
    def keys(self) -> list[str]:
        return [each.name for each in fields(self.base)] + self.further_sizes

    def registered(self, name: str, text: str) -> str:
        """`text`, which is that of settings/networks.py, with this policy in it."""
        kind = self.base.__name__
        if self.further_sizes:
            kind = f"{self.class_name}Network"
            sizes = [re.findall(rf"(?m)^    {key}: .*\n", text)[0] for key in self.further_sizes]
            header = f"@dataclass(frozen=True, kw_only=True)\nclass {kind}({self.base.__name__}):\n"
            text = _insert(text, f"{header}{''.join(sizes)}\n\n", before="# By name:")
        line = f'    "{name}": ({kind}, "{self.module}.{self.class_name}"),\n'
        return _insert(text, line, before="}\nNETWORKS")


class OwnReward(NamedTuple):
    weight: str  # its line in `RewardWeights`
    file: str


@dataclass(frozen=True)
class Additions:
    own_files: list[str]
    policies: dict[str, OwnPolicy] = field(default_factory=dict)
    rewards: dict[str, OwnReward] = field(default_factory=dict)
    settled: list[str] = field(default_factory=list)  # files with no edits but those

    @property
    def notes(self) -> list[str]:
        policies = [f"your policy {n} gets its line in {NETWORK_SETTINGS}" for n in self.policies]
        return policies + [f"your reward {n} moves to {LIB}/rewards/{n}.py" for n in self.rewards]

    def carry_over(self, study: Path, theirs: str) -> list[str]:
        """In the middle of the merge. Returns the imports that lead nowhere now, in words."""
        for path in self.settled:
            if git(study, "ls-tree", theirs, path):
                git(study, "checkout", theirs, "--", path)
            else:
                git(study, "rm", "--force", "--ignore-unmatch", "--", path)
        texts = {path: read_text(study / path) for path in (NETWORK_SETTINGS, RUN_SETTINGS)}
        for name, policy in self.policies.items():
            texts[NETWORK_SETTINGS] = policy.registered(name, texts[NETWORK_SETTINGS])
        for name, reward in self.rewards.items():
            line = f"    {reward.weight}\n"
            texts[RUN_SETTINGS] = _insert(texts[RUN_SETTINGS], line, before=AFTER_THE_WEIGHTS)
            texts[f"{LIB}/rewards/{name}.py"] = reward.file
        for path, text in texts.items():
            write_text(study / path, text)

        # No stage depends on the folder metrics/ any more, so an edit there would rerun nothing.
        moved = {path: path.replace(OLD_METRICS, NGRAMS) for path in self.own_files}
        for old, new in moved.items():
            if old != new:
                (study / new).parent.mkdir(exist_ok=True)
                git(study, "mv", "--", old, new)
        files = [*texts, *moved.values()]
        lost = repoint_imports(study, files)
        git(study, "add", "--", *files)
        return lost


def _insert(text: str, new: str, before: str) -> str:
    place = text.index(before)
    return text[:place] + new + text[place:]


def find_additions(study: Path, base: str) -> Additions:
    """By comparing the three files with those of the commit `base`."""
    added = git(study, "diff", "--name-only", "--no-renames", "--diff-filter=A", base, "--", *CODE)
    added += git(study, "ls-files", "--others", "--exclude-standard", "--", *CODE)
    own_files = [path for path in added.splitlines() if path.endswith(".py")]
    try:
        now = {p: ast.parse(read_text(study / p)) for p in (OLD_CONFIG, MODEL, OLD_REWARDS)}
    except (SyntaxError, FileNotFoundError):
        return Additions(own_files)
    then = {path: ast.parse(git(study, "show", f"{base}:{path}")) for path in now}

    imports = _new_statements(now[MODEL], then[MODEL])
    policies = {}
    for name, kind in _new_entries(now[MODEL], then[MODEL], "ARCHITECTURES").items():
        if module := _module_of(ast.unparse(kind), imports):
            source = read_text(study / LIB / "models" / f"{module.replace('.', '/')}.py")
            policies[name] = OwnPolicy(module, ast.unparse(kind), source)
    makers = _new_entries(now[OLD_REWARDS], then[OLD_REWARDS], "makers")
    definitions = _new_statements(now[OLD_REWARDS], then[OLD_REWARDS]) if makers else []
    source, config = read_text(study / OLD_REWARDS), read_text(study / OLD_CONFIG)
    rewards = {
        name: OwnReward(_weight(name, config), _reward_file(source, definitions, maker))
        for name, maker in makers.items()
    }

    classes = [policy.class_name for policy in policies.values()]
    carried = [line for line in imports if any(_module_of(each, [line]) for each in classes)]
    names, statements = {*policies, *rewards}, [*carried, *definitions]
    settled = [p for p in now if _without(now[p], names, statements) == ast.dump(then[p])]
    return Additions(own_files, policies, rewards, settled)


def _new_entries(now: ast.Module, then: ast.Module, table: str) -> dict[str, ast.expr]:
    """Of the dictionary that is assigned to the name `table`."""

    def entries(module: ast.Module) -> dict[str, ast.expr]:
        for line in ast.walk(module):
            is_assignment = isinstance(line, ast.Assign | ast.AnnAssign)
            value = getattr(line, "value", None)
            if (
                is_assignment
                and isinstance(value, ast.Dict)
                and ast.unparse(line).startswith(table)
            ):
                return dict(zip(map(_name, value.keys), value.values, strict=True))
        return {}

    old = entries(then)
    return {name: value for name, value in entries(now).items() if name not in old}


def _new_statements(now: ast.Module, then: ast.Module) -> list[ast.stmt]:
    """At the top level. A function or a class that was merely edited is not new."""
    old = {_name(line) for line in then.body}
    return [line for line in now.body if _name(line) not in old]


def _name(node: ast.AST | None) -> str:
    """That of a definition or a field, the text of a string, or else the node's whole syntax."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.name
    if isinstance(node, ast.AnnAssign):
        return ast.unparse(node.target)
    return str(node.value) if isinstance(node, ast.Constant) else ast.dump(node or ast.Pass())


def _module_of(class_name: str, statements: list[ast.stmt]) -> str | None:
    """The module in `rlcap.models` that one of these statements imports it from."""
    for line in statements:
        found = re.fullmatch(r"from rlcap\.models\.(\S+) import (.*)", ast.unparse(line))
        if found and class_name in found[2].split(", "):
            return found[1]
    return None


def _weight(name: str, config: str) -> str:
    found = re.search(rf"(?ms)^class RewardWeights.*?^    ({name}:[^\n]*)", config)
    return found[1] if found else f"{name}: Weight = 0.0"


def _reward_file(source: str, definitions: list[ast.stmt], maker: ast.expr) -> str:
    """The user's definitions with their comments, and the imports that they use."""
    lines, parts = source.splitlines(), []
    for node in definitions:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
        while lines[first - 1].startswith("#"):
            first -= 1
        parts.append("\n".join(lines[first : node.end_lineno]))
    made = ast.unparse(maker.body) if isinstance(maker, ast.Lambda) else f"{ast.unparse(maker)}()"
    body = "\n\n\n".join([*parts, f"def make_reward(dataset, embedding):\n    return {made}\n"])

    own, used = set(map(_name, definitions)), set(re.findall(r"\w+", body))
    header = []
    for line in (line for line in ast.parse(source).body if _name(line) not in own):
        if isinstance(line, ast.Import | ast.ImportFrom):
            line.names = [each for each in line.names if (each.asname or each.name) in used]
            header += [ast.unparse(line)] if line.names else []
        elif isinstance(line, ast.FunctionDef) and line.name in used - {"make_reward"}:
            header.append(f"from rlcap.training.rewards import {line.name}")
    return "\n\n\n".join(filter(None, ["\n".join(header), body]))


def _without(module: ast.Module, names: Collection[str], statements: list[ast.stmt]) -> str:
    """Its syntax, less these statements, and less the entries and fields that have these names."""
    rest = deepcopy(ast.Module([line for line in module.body if line not in statements], []))
    for node in ast.walk(rest):
        if isinstance(node, ast.Tuple):
            node.elts = [each for each in node.elts if _name(each) not in names]
        elif isinstance(node, ast.ClassDef) and node.name == "RewardWeights":
            node.body = [each for each in node.body if _name(each) not in names]
        elif isinstance(node, ast.Dict):
            kept = [i for i, key in enumerate(node.keys) if _name(key) not in names]
            node.keys, node.values = [node.keys[i] for i in kept], [node.values[i] for i in kept]
    return ast.dump(rest)
