import json
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
SALES = str(ROOT / "examples" / "sales.csv")


def start(*arguments, **options):
    options = {"stdin": subprocess.DEVNULL, **options}
    return subprocess.Popen(
        [sys.executable, "-m", "scoregraph", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, code=0):
    out, err = process.communicate(timeout=400)
    assert "Traceback" not in err, err
    assert code is None or process.returncode == code, (process.returncode, out, err)
    return out, err


def cli(*arguments, code=0, **options):
    return finish(start(*arguments, **options), code)


def cli_json(*arguments, code=0, **options):
    return json.loads(cli(*arguments, "--json", code=code, **options)[0])


def write(name, text):
    path = Path(name).absolute()
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def lines(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
