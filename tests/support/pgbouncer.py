"""A real PgBouncer in transaction mode."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from packaging.version import Version

from tests.support.server import free_port, listens, program


def keeps_statements_by_default():
    said = subprocess.check_output([program("pgbouncer"), "--version"], text=True)
    return Version(said.split()[1]) >= Version("1.24")


@contextmanager
def pgbouncer(dsn, *more_settings):
    """Gives the URL that reaches the database through it."""
    url, port = urlsplit(dsn), free_port()
    place = {"host": url.hostname, "port": url.port or 5432, "user": url.username}
    place |= dict(parse_qsl(url.query))
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        (Path(folder) / "users").write_text(f'"{place["user"]}" ""')
        settings = [
            "[databases]",
            f"* = host={place['host']} port={place['port']}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {port}",
            "unix_socket_dir =",
            "auth_type = trust",
            f"auth_file = {folder}/users",
            "pool_mode = transaction",
            "default_pool_size = 5",
            "server_round_robin = 1",
            *more_settings,
        ]
        (Path(folder) / "ini").write_text("\n".join(settings))
        # It refuses to run as root, and only the cluster's owner can reach its socket.
        owner = Path(place["host"]).stat().st_uid
        with subprocess.Popen([program("pgbouncer"), "-q", f"{folder}/ini"], user=owner) as process:
            try:
                while not listens(port):
                    assert process.poll() is None
                    time.sleep(0.02)
                yield f"postgresql://{place['user']}@127.0.0.1:{port}{url.path}"
            finally:
                process.terminate()
