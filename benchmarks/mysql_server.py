"""A temporary MySQL or MariaDB server, reachable only by a socket, for tests and benchmarks."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pymysql
from pymysql.constants import CLIENT

from scoregraph.core.local import programs

_SMALL = ["--innodb-buffer-pool-size=32M", "--performance-schema=off", "--skip-log-bin"]
_SMALL += ["--innodb-flush-log-at-trx-commit=0", "--skip-innodb-doublewrite"]
_SMALL += [] if os.geteuid() else ["--user=root"]


def mariadb() -> str | None:
    """The system's MariaDB server, if it has one. conda-forge has only MySQL."""
    return shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def running(home: Path, kind: str = "mysql") -> Iterator[str]:
    """Yields the URL of an empty database, `shop`. MySQL is installed into `home` once."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        data, socket, log = (Path(folder, name) for name in ("data", "socket", "log"))
        command = _mysql(home / "mysql", data) if kind == "mysql" else _mariadb(data)
        command += [f"--datadir={data}", f"--socket={socket}", f"--log-error={log}"]
        server = subprocess.Popen([*command, "--skip-networking"], stderr=subprocess.DEVNULL)
        try:
            url = f"mysql://root@localhost/?unix_socket={socket}"
            while not _is_up(url):
                if server.poll() is not None:
                    raise RuntimeError(f"The server stopped:\n{programs.last_lines(log)}")
                time.sleep(0.05)
            execute(url, "CREATE DATABASE shop")
            yield url.replace("/?", "/shop?")
        finally:
            server.kill()
            server.wait()


def connect(url: str) -> "pymysql.Connection[Any]":
    parts = urlsplit(url)
    return pymysql.connect(
        user=parts.username,
        database=parts.path.strip("/") or None,
        unix_socket=dict(parse_qsl(parts.query))["unix_socket"],
        client_flag=CLIENT.MULTI_STATEMENTS,
        autocommit=True,
        sql_mode="ANSI_QUOTES",  # so that one script suits other databases too
        ssl_disabled=True,
    )


def execute(url: str, sql: str) -> None:
    with connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(sql)


def _is_up(url: str) -> bool:
    try:
        execute(url, "DO 1")
    except pymysql.OperationalError:
        return False
    return True


def _mysql(home: Path, data: Path) -> list[str]:
    command = [str(home / "programs" / "bin" / "mysqld"), "--no-defaults", *_SMALL]
    command += ["--innodb-redo-log-capacity=8M"]
    with programs.setting_up("MySQL", home / "lock", "The tests of MySQL sources need it."):
        programs.install("MySQL", ["mysql-server"], home / "programs")
        if not (empty := home / "empty").exists():  # making one takes seconds, and a copy doesn't
            made = [*command, "--initialize-insecure", f"--datadir={data}"]
            subprocess.run(made, check=True, capture_output=True)
            Path(shutil.move(data, tempfile.mkdtemp(dir=home))).rename(empty)
    shutil.copytree(empty, data)
    return [*command, "--mysqlx=off"]


def _mariadb(data: Path) -> list[str]:
    options = ["--no-defaults", *_SMALL, "--innodb-log-file-size=4M"]
    made = ["mariadb-install-db", *options, f"--datadir={data}", "--skip-test-db"]
    subprocess.run(
        [*made, "--auth-root-authentication-method=normal"], check=True, capture_output=True
    )
    return [str(mariadb()), *options, "--character-set-server=utf8mb4"]
