"""Finding the PostgreSQL programs on this machine."""

import glob
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from sayso.errors import SaysoError

OLDEST = 15
_PLACES = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
    # Where `make demo` puts conda-forge's build, for root and for other users.
    "/opt/sayso-postgresql/bin",
    "~/.local/share/sayso-postgresql/bin",
)


def _installed(folder: str | None) -> Iterator[tuple[int, Path]]:
    if folder:
        folders = [Path(folder).expanduser()]
    else:
        on_path = shutil.which("initdb")
        folders = [Path(on_path).resolve().parent] if on_path else []
        for place in _PLACES:
            folders += map(Path, sorted(glob.glob(str(Path(place).expanduser())), reverse=True))
    for each in folders:
        if (each / "postgres").is_file() and (each / "initdb").is_file():
            said = subprocess.run(
                [each / "postgres", "--version"], capture_output=True, text=True
            ).stdout
            if match := re.search(r"\) (\d+)", said):
                yield int(match[1]), each.resolve()


def find(folder: str | None = None, major: int | None = None) -> Path:
    """The folder of `postgres` and `initdb`. An existing cluster needs its own `major`."""
    seen = set()
    for version, path in _installed(folder):
        if version == major or (major is None and version >= OLDEST):
            return path
        seen.add(version)
    found = (
        f"only version {', '.join(map(str, sorted(seen)))} was found" if seen else "none was found"
    )
    need = (
        f"The data in SAYSO_HOME needs PostgreSQL {major}"
        if major
        else f"Sayso needs PostgreSQL {OLDEST}+"
    )
    debian, brew, conda = (f"{mark}{major}" if major else "" for mark in "-@=")
    raise SaysoError(
        f"{need}, but {found}{f' in {folder}' if folder else ''}. "
        f"Install it (apt-get install postgresql{debian}, "
        f"brew install postgresql{brew or '@17'}, or conda install -c conda-forge "
        f"postgresql{conda}), "
        "name its bin folder in SAYSO_POSTGRES_BIN, or use another server with SAYSO_DATABASE_URL."
    )
