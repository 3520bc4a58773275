"""The jars that SPICE needs and pycocoevalcap lacks. Maven fetches them, from the user's mirror."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from rlcap.errors import UserError
from rlcap.files import atomic_write
from rlcap.scratch import file_lock

CORENLP_URL = "http://nlp.stanford.edu/software/stanford-corenlp-full-2015-12-09.zip"
BY_HAND = f"unzip {CORENLP_URL} and give its folder as eval.spice_jars or --spice-jars"
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


@dataclass(frozen=True)
class Jar:
    group: str
    artifact: str
    version: str
    sha256: str
    classifier: str = ""

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.artifact, self.version, self.classifier])) + ".jar"


CORENLP = (
    Jar(
        "edu.stanford.nlp",
        "stanford-corenlp",
        "3.6.0",
        "d341d5863276f55782c5ef73212222d6b3b48e02ae1951ab6de7618d28b12742",
    ),
    Jar(
        "edu.stanford.nlp",
        "stanford-corenlp",
        "3.6.0",
        "d285157bd7887ee3018094b5dbae092e49088b023361ccdb550ee1daf9b2c9bd",
        "models",
    ),
)
ENGINE = "nashorn-core*.jar"  # among a user's own jars
# The JavaScript engine that Java 15 dropped.
NASHORN = (
    Jar(
        "org.openjdk.nashorn",
        "nashorn-core",
        "15.4",
        "6f816e84dfd63a81d4eaa7829c08337bbaff3ec683ff3bf6bbd90d017a00dc6f",
    ),
    Jar(
        "org.ow2.asm",
        "asm",
        "7.3.1",
        "2f67e11ceec819ebd88ddee5300aba699b1cbab2e20c22e97cf027d3be93959b",
    ),
    Jar(
        "org.ow2.asm",
        "asm-commons",
        "7.3.1",
        "87cd8bb3c6bf6bcbb33fca48060c5065f66ebf6a3d7de9bf18bff51bcf156ebc",
    ),
    Jar(
        "org.ow2.asm",
        "asm-tree",
        "7.3.1",
        "f91a4a8aa868c5c4665bb4fd134019a91f9f8b9216527fba295e3c8b5422b78b",
    ),
    Jar(
        "org.ow2.asm",
        "asm-util",
        "7.3.1",
        "182128592742ed4883ac82bf205f137b6bfbe1234c68e6feb13759e75a85b729",
    ),
)


def spice_cache() -> Path:
    return user_cache_path("rlcap") / "spice"


def require_jars(user_folder: Path | None, with_nashorn: bool) -> None:
    """Refuse if jars are missing and cannot be fetched."""
    if user_folder is None:
        _require_maven(_absent([*CORENLP, *NASHORN], spice_cache()))
    elif absent := _absent(CORENLP, user_folder):
        names = " or ".join(jar.name for jar in absent)
        raise UserError(
            f"{user_folder}: no {names}, which spice needs; name no folder, so that Maven fetches "
            f"CoreNLP 3.6.0, or {BY_HAND}"
        )
    elif with_nashorn and not any(user_folder.glob(ENGINE)):
        _require_maven(_absent(NASHORN, spice_cache()))


def corenlp(user_folder: Path | None) -> dict[Path, str]:
    """Each jar with its SHA-256."""
    if user_folder is None:
        # Nashorn too, since the nodes that share this cache may have another Java.
        checked = _cached([*CORENLP, *NASHORN])
        return {path: jar.sha256 for path, jar in zip(checked, CORENLP, strict=False)}
    return {(user_folder / jar.name).resolve(): _sha256(user_folder / jar.name) for jar in CORENLP}


def nashorn(user_folder: Path | None) -> list[Path]:
    if user_folder is not None and (engine := sorted(user_folder.glob(ENGINE))):
        return [jar.resolve() for jar in [*engine, *sorted(user_folder.glob("asm-*.jar"))]]
    return _cached(NASHORN)


def _cached(jars: Sequence[Jar]) -> list[Path]:
    folder = spice_cache().absolute()
    if _absent(jars, folder):
        folder.mkdir(parents=True, exist_ok=True)
        with file_lock(folder / "jars", "fetching SPICE's jars"):
            if absent := _absent(jars, folder):
                _fetch(absent, folder)
    for jar in jars:
        if _sha256(folder / jar.name) != jar.sha256:
            raise UserError(f"{folder / jar.name}: damaged; delete it, and it is fetched again")
    return [folder / jar.name for jar in jars]


def _absent(jars: Sequence[Jar], folder: Path) -> list[Jar]:
    return [jar for jar in jars if not (folder / jar.name).is_file()]


def _require_maven(absent: Sequence[Jar]) -> None:
    if absent and shutil.which("mvn") is None:
        remedy = BY_HAND if absent[0] in CORENLP else "use Java 8 to 14"
        raise UserError(
            f"spice needs {absent[0].name}, which Maven fetches once, but there is no `mvn` on "
            f"the PATH; install Maven (Debian and Ubuntu: `apt install maven`), or {remedy}"
        )


def _fetch(jars: Sequence[Jar], folder: Path) -> None:
    _require_maven(jars)
    print(f"fetching SPICE's jars through Maven, once, into {folder}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        (project / "pom.xml").write_text(_pom(jars), encoding="utf-8")
        maven = subprocess.run(
            ["mvn", "--batch-mode", "--quiet", COPY],
            cwd=project,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        if maven.returncode != 0:
            lines = maven.stdout.splitlines() or [f"status {maven.returncode}"]
            cause = next((line for line in lines if "[ERROR]" in line), lines[0])
            raise UserError(
                f"Maven could not fetch SPICE's jars: {cause.rpartition('[ERROR]')[2].strip()}; "
                "check the network and the mirror in ~/.m2/settings.xml, or run `rlcap doctor` "
                f"on a machine that has a network and shares {folder}"
            )
        for jar in jars:
            fetched = project / "target/dependency" / jar.name
            if (found := _sha256(fetched)) != jar.sha256:
                kept = "/".join([*jar.group.split("."), jar.artifact, jar.version])
                raise UserError(
                    f"{jar.name} from Maven has the SHA-256 {found}, not {jar.sha256}; delete "
                    f"{kept} from ~/.m2/repository, check the mirror, and try again"
                )
            with atomic_write(folder / jar.name) as partial:
                shutil.move(fetched, partial)


def _pom(jars: Sequence[Jar]) -> str:
    items = "".join(
        f"<artifactItem><groupId>{jar.group}</groupId><artifactId>{jar.artifact}</artifactId>"
        f"<version>{jar.version}</version><classifier>{jar.classifier}</classifier></artifactItem>"
        for jar in jars
    )
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>rlcap</groupId>"
        "<artifactId>spice</artifactId><version>1</version><build><plugins><plugin>"
        "<artifactId>maven-dependency-plugin</artifactId>"
        f"<configuration><artifactItems>{items}</artifactItems></configuration>"
        "</plugin></plugins></build></project>"
    )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
