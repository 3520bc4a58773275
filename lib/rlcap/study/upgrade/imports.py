"""Point the imports in a user's own files at where the names have gone."""

import ast
import re
from pathlib import Path

from rlcap.files import read_text, write_text

# On one line, or in brackets over several.
IMPORT = re.compile(r"(?m)^( *)from (rlcap\.[\w.]+) import (\([^)]*\)|.*)")


def repoint_imports(study: Path, files: list[str]) -> list[str]:
    """Returns what could not be found, in words."""
    lib, lost = study / "lib", []
    defined = {
        ".".join(path.relative_to(lib).with_suffix("").parts).removesuffix(".__init__"): _names(
            path
        )
        for path in sorted(lib.rglob("*.py"))
    }

    def home(module: str, name: str) -> str | None:
        if name in defined.get(module, ()) or f"{module}.{name}" in defined:
            return module
        found = [each for each in defined if name in defined[each]]
        alike = [each for each in found if each.split(".")[-1] == module.split(".")[-1]]
        return (alike or found)[0] if len(alike or found) == 1 else None

    for file in files:
        text = read_text(study / file)
        for line in reversed(list(IMPORT.finditer(text))):
            indent, module, listed = line.groups()
            names = re.findall(r"(\w+)( as \w+)?", re.sub("#.*", "", listed))
            homes = {name: home(module, name) for name, _ in names}
            lost += [f"{file} imports {name} from {module}" for name in homes if not homes[name]]
            if set(homes.values()) - {module, None}:
                new = (f"{indent}from {homes[n] or module} import {n}{alias}" for n, alias in names)
                text = text[: line.start()] + "\n".join(new) + text[line.end() :]
        write_text(study / file, text, through=True)
    return lost


def _names(path: Path) -> set[str]:
    """Those that a file defines at its top level. It may be amid a conflict."""
    try:
        body = ast.parse(path.read_bytes()).body
    except SyntaxError:
        return set()
    assigned = (line for line in body if isinstance(line, ast.Assign | ast.AnnAssign))
    parts = (part for line in assigned for part in ast.walk(line) if isinstance(part, ast.Name))
    names = {part.id for part in parts if isinstance(part.ctx, ast.Store)}
    return names | {line.name for line in body if isinstance(line, ast.FunctionDef | ast.ClassDef)}
