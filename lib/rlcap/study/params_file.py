"""Edit `params.yaml` as a document: the user's comments stay, and each key is explained once."""

import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap, CommentedSeq, RoundTripRepresenter, YAMLError

from rlcap.errors import UserError
from rlcap.files import read_text, write_text
from rlcap.settings.params import read_yaml
from rlcap.settings.rules import ENTRIES

COMMENTS = "presets/common/comments.yaml"
WIDTH = 128  # at which an entry in braces goes on in the next line


def load_document(params: Path, generated: Iterable[str] = ()) -> Any:
    """Without the comments and the empty lines that `save_document` writes, and `generated`."""
    ours = {*generated, *read_yaml(params.parent / COMMENTS).values()}
    text = re.sub(r"(?m) +# (.*?) *$", lambda m: "" if m[1] in ours else m[0], read_text(params))
    values = parse(re.sub(r"\n\n(?=\w+:)", "\n", text), str(params))
    if not isinstance(values, dict):
        raise UserError(f"{params}: expected a mapping of settings")
    return values


def parse(text: str, where: str) -> Any:
    try:
        return _yaml().load(text)
    except YAMLError as error:
        raise UserError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from None


def as_document(values: Any, key: str = "", compact: Collection[str] = ()) -> Any:
    """Sections and entries, but for `compact` ones, have a key a line. The rest is in braces."""
    if isinstance(values, list):
        document: Any = CommentedSeq(as_document(each, f"{key}.item.") for each in values)
        in_braces = not any(isinstance(each, dict) for each in values)
    elif isinstance(values, dict):
        keys = {name: f"{key}.{name}".lstrip(".") for name in values}
        document = CommentedMap((k, as_document(values[k], keys[k], compact)) for k in values)
        block_depth = 1 if key.startswith(ENTRIES) else 0
        in_braces = key.count(".") > block_depth or key in compact
    else:
        return values
    document.fa.set_flow_style() if in_braces else document.fa.set_block_style()
    return document


def save_document(values: Any, params: Path) -> None:
    stream = io.StringIO()
    _yaml().dump(values, stream)
    comments, lines = read_yaml(params.parent / COMMENTS), [""]
    for line, keys in _with_keys(stream.getvalue().splitlines()):
        starts_section = line.endswith(":") and lines[-1][:1].isalpha()
        if len(keys) == 1 and (starts_section or lines[-1].startswith((" ", "-"))):
            lines.append("")
        in_entries = bool(keys) and keys[0] in ENTRIES
        if in_entries and len(keys) == 3:
            keys[1] = "*"  # one comment serves that key of all entries
        if "#" not in line and (comment := comments.pop(".".join(keys), None)):
            line += f"  # {comment}"
        if in_entries and len(keys) == 2:
            line = _wrap(
                line, lambda key, section=keys[0]: comments.pop(f"{section}.*.{key}", None)
            )
        lines.append(line)
    write_text(params, "\n".join(lines[1:]) + "\n", through=True)


def _with_keys(lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Each line, and the keys that lead to the one that it starts with, if it does."""
    levels: dict[int, str] = {}  # by indent
    for line in lines:
        if found := re.match(r"( *)(\w+):( |$)", line):
            indent = len(found[1])
            levels = {at: key for at, key in levels.items() if at < indent} | {indent: found[2]}
        yield line, list(levels.values()) if found else []


def _wrap(line: str, explain: Callable[..., str | None]) -> str:
    """Between the keys of the outermost braces. A key that is new ends its row, with its comment.
    The entry's own comment comes last."""
    code, mark, comment = line.partition(" #")
    name, brace, keys = code.partition("{")
    if not brace:
        return line
    rows, is_full = [f"{name}{{"], False
    for part in re.split(r"(?<=,) (?=\w+: )(?![^{]*\}[,}])", keys):
        note = explain(part.partition(":")[0])
        if is_full or len(rows[-1]) + len(part) >= WIDTH:
            rows.append(" " * 4 + part)
        else:
            rows[-1] += part if rows[-1].endswith("{") else f" {part}"
        if is_full := bool(note):
            rows[-1] += f"  # {note}"
    if is_full and mark:  # a row has room for one comment
        rows[-1:] = [re.sub(r"\} *(?=  # )", "", rows[-1]), "    } "]
    return "\n".join(rows) + mark + comment


class _Representer(RoundTripRepresenter):
    """Stages read YAML 1.1, in which these words and `1:30` are no text unless they are quoted."""

    def represent_text(self, text: str) -> Any:
        style = '"' if re.fullmatch(r"(?i)yes|no|on|off|\d+(:\d+)+", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _Representer.represent_text)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Representer, yaml.width, yaml.preserve_quotes = _Representer, 4096, True
    return yaml
