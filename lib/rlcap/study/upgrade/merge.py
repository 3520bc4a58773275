"""The upgrade as a Git merge.

rlcap's files, unedited, form a line of commits of their own. It starts with the study's first
commit, and each upgrade adds one and merges it, so Git knows which edits are the user's.
"""

import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from rlcap.errors import UserError
from rlcap.files import write_text
from rlcap.settings.params import PARAMS
from rlcap.study.create import FIRST_COMMIT, LOCK, PACKAGE, PARTS, copy_template
from rlcap.study.git import git
from rlcap.study.upgrade.additions import find_additions
from rlcap.study.upgrade.parameters import upgrade_params
from rlcap.study.upgrade.results import current_stages, keep_results

LATER_COMMIT = "Take the files of rlcap"
OURS = ("lib/rlcap", *PARTS)
VERBS = {"A": "added", "D": "removed", "M": "changed", "R": "moved"}


def upgrade_study(study: Path, base: str | None, dry_run: bool) -> None:
    base, installed = _find_base(study, base), version("rlcap")
    with TemporaryDirectory() as name:
        new = Path(name, "new")
        copy_template(new)
        tree = _tree(study, base, new)
        if not (changes := git(study, "diff", "--name-status", "-M", base, tree).splitlines()):
            print(f"This study has the files of rlcap {installed} already.")
            return
        is_first_release = bool(git(study, "ls-tree", base, "lib/rlcap/config.py"))
        additions = find_additions(study, base) if is_first_release else None
        notes = upgrade_params(study, base, new, additions) if additions else []
        params = (new / PARAMS).read_text("utf-8") if additions else None

    edited = git(study, "diff", "--name-only", base, "--", *OURS).splitlines()
    edited += git(study, "ls-files", "--others", "--exclude-standard", "--", *OURS).splitlines()
    counts = Counter(VERBS.get(line[0], "changed") for line in changes)
    plan = [f"rlcap's files: {', '.join(f'{n} {verb}' for verb, n in counts.items())}"]
    plan += [f"  {' '.join(line.split())}" for line in changes if dry_run]
    plan += [f"your edits, which are merged: {', '.join(edited) or 'none'}"]
    plan += [*(additions.notes if additions else ()), *(f"{PARAMS}: {note}" for note in notes)]
    print(f"The upgrade to rlcap {installed}:", *plan, sep="\n  ", flush=True)
    if dry_run:
        print("Nothing was changed.")
        return

    theirs = git(
        study, "commit-tree", tree, "-p", base, "-m", f"{LATER_COMMIT} {installed}"
    ).strip()
    current = current_stages(study)
    if is_first_release and any(path.startswith("lib/rlcap/encoders/") for path in edited):
        current = set()  # that release could hand back the features of the unedited code
    _commit(study, "Save the study before its upgrade")
    _merge(study, theirs)
    if additions and params:
        additions.carry_over(study, theirs)
        write_text(study / PARAMS, params, through=True)
        git(study, "add", "--", PARAMS)
    if conflicts := git(study, "diff", "--name-only", "--diff-filter=U").splitlines():
        raise UserError(
            f"both you and the upgrade changed {', '.join(conflicts)}. Resolve that "
            "as in any merge (rlcap's changelog says what has moved) and `git commit`, or undo the "
            "upgrade with `git merge --abort`. Models and features are as they were"
        )
    git(study, "commit", "--message", f"Upgrade to rlcap {installed}")
    try:
        kept = keep_results(study, current)
    except UserError as error:
        raise UserError(
            f"{error}\nThe study is upgraded, but `dvc repro` will run every stage again"
        ) from None
    _commit(study, "Keep the results of the earlier rlcap")
    print(f"Upgraded. These stages need not run again: {', '.join(kept) or 'none'}.")
    print("Next:\n  dvc repro")


def _find_base(study: Path, given: str | None) -> str:
    """The latest commit that holds rlcap's files as they came."""
    if not all((study / name).exists() for name in (".git", "dvc.yaml", "lib/rlcap", PARAMS)):
        raise UserError("run this in a study: the folder that `rlcap init` made")
    if PACKAGE.is_relative_to(study.resolve() / "lib"):
        raise UserError(
            "this is the study's own rlcap. Run the installed one, or in a clone `git pull`"
        )
    if (study / ".git/MERGE_HEAD").exists():
        raise UserError("a merge is under way; finish it with `git commit`, or `git merge --abort`")
    if not git(study, "rev-list", "--all", "-1"):
        raise UserError(
            f"the study has no commit yet; `git commit --message '{FIRST_COMMIT}'` makes it"
        )
    subjects = f"--grep=^{FIRST_COMMIT}$", f"--grep=^{LATER_COMMIT} "
    wanted = ["--end-of-options", given, "--"] if given else ["--topo-order", *subjects]
    commit, _, message = git(study, "log", "-1", "--format=%H %B", *wanted).partition(" ")
    if not commit:
        raise UserError(
            f'there is no commit "{FIRST_COMMIT}"; give --base a commit in which lib/ and stages/ '
            "are still unedited. A clone of rlcap is upgraded by `git pull`"
        )
    if _release(message) > _release(f"rlcap {version('rlcap')}"):
        raise UserError(
            f"this study comes from a later rlcap than {version('rlcap')}; install that"
        )
    return commit


def _release(text: str) -> list[int]:
    found = re.search(r"rlcap (\d+)\.(\d+)\.(\d+)", text)
    return list(map(int, found.groups())) if found else []


def _tree(study: Path, base: str, new: Path) -> str:
    """That of `base`, with the files in `new` in the place of rlcap's."""
    index = {"GIT_INDEX_FILE": str(new.with_name("index"))}
    git(study, "read-tree", base, **index)
    git(study, "--work-tree", new, "add", "--force", "--all", "--", *OURS, **index)
    return git(study, "write-tree", **index).strip()


def _commit(study: Path, message: str) -> None:
    """The code, the settings and the lock, if they have changed. Never the user's data."""
    paths = [path for path in (*OURS, PARAMS, LOCK) if (study / path).exists()]
    git(study, "add", "--", *paths)
    if git(study, "diff", "--cached", "--name-only", "--", *paths):
        git(study, "commit", "--message", message, "--", *paths)


def _merge(study: Path, commit: str) -> None:
    try:
        git(study, "-c", "merge.directoryRenames=false", "merge", "--no-ff", "--no-commit", commit)
    except UserError:
        if not (study / ".git/MERGE_HEAD").exists():  # with it, there are merely conflicts
            raise
