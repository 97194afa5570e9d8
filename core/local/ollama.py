"""A private Ollama on its own loopback port, serving the local models."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from scoregraph.core.base.batching import BATCH_SIZE
from scoregraph.core.base.errors import SetupError
from scoregraph.core.local import cores, programs, weights
from scoregraph.core.local.catalog import MODELS, LocalModel
from scoregraph.core.local.progress import announce, progress_bar

_ALTERNATIVE = (
    "To use another OpenAI-compatible server, set OPENAI_BASE_URL, OPENAI_API_KEY and "
    "SCOREGRAPH_MODEL."
)
_SECONDS_BEFORE_RISE = 60
_load, _created = cores.Load(), set[tuple[str, str]]()


class LocalModels:
    def __init__(self, home: Path) -> None:
        self.folder = home / "ollama"
        self._program = self.folder / "programs" / "bin" / "ollama"
        self._record = self.folder / "server.json"

    def installed(self) -> list[str]:
        return [name for name in MODELS if self._marker(name).exists()]

    def process(self) -> psutil.Process | None:
        return programs.running(self._read_record().get("pid", -1), self._program)

    def url(self) -> str | None:
        record = self._read_record()
        return f"http://127.0.0.1:{record['port']}/v1" if record and self.process() else None

    def ready(self, name: str) -> str | None:
        """Return the server's URL if it is running and has the model."""
        return self.url() if name in self.installed() else None

    def start(self, name: str) -> str:
        """Install and start whatever is missing, and return the address."""
        if url := self.ready(name):
            return url
        with programs.setting_up("the local model", self.folder / "lock", _ALTERNATIVE):
            programs.install("the model server", ["ollama 0.24.* cpu*"], self.folder / "programs")
            url = self.url() or self._launch()
            if name not in self.installed():
                self._import(MODELS[name], url)
                self._marker(name).touch()
            return url

    def with_free_threads(self, tag: str) -> str:
        """Return the tag of this model with a thread for each free core. This blocks.

        Ollama's OpenAI API takes no number of threads, so each number is a tag on the same weights.
        """
        file, url = self.folder / "threads", self.url()
        current = int(file.read_text() or 0) if file.exists() else 0
        free = _load.free(self.process())
        chosen = current if free is None else cores.threads_for(free, cores.limit(), current)
        # Too few threads cost little, and each change reloads the model.
        may_rise = not current or time.time() - file.stat().st_mtime > _SECONDS_BEFORE_RISE
        if chosen < current or (chosen > current and may_rise):
            file.write_text(str(current := chosen))  # so that other processes agree
        name = f"{tag}-{current}-threads"
        if url and current and (url, name) not in _created:
            body = {"model": name, "from": tag, "parameters": {"num_thread": current}}
            with suppress(httpx.HTTPError):  # the request itself will report a server that is gone
                address = f"{url.removesuffix('/v1')}/api/create"
                httpx.post(
                    address, json={**body, "stream": False}, trust_env=False
                ).raise_for_status()
                _created.add((url, name))
        return name if (url, name) in _created else tag

    def stop(self) -> bool:
        if not (server := self.process()):
            return False
        processes = [server, *server.children(recursive=True)]
        server.terminate()
        for process in psutil.wait_procs(processes, timeout=5)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._record.unlink(missing_ok=True)
        return True

    def _launch(self) -> str:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        address, log = f"http://127.0.0.1:{port}", self.folder / "log"
        with log.open("wb") as output:
            server = subprocess.Popen(
                [self._program, "serve"],
                cwd=self.folder,
                env=self._environment(address),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline = time.monotonic() + 60
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                httpx.get(address, trust_env=False)
                self._record.write_text(json.dumps({"pid": server.pid, "port": port}))
                return f"{address}/v1"
            time.sleep(0.05)
        server.kill()
        raise SetupError(f"The server did not start:\n{programs.last_lines(log)}")

    def _marker(self, name: str) -> Path:
        return self.folder / f"{MODELS[name].tag}.ready"

    def _import(self, model: LocalModel, url: str) -> None:
        source = self.folder / f"{model.tag}.download"
        weights.download(model.repository, model.revision, model.files, source, model.spare_disk)
        announce("Converting the model for this machine. That takes about a minute, once.")
        if model.gguf:
            from scoregraph.core.local.conversion import convert

            with progress_bar(
                sum(part.stat().st_size for part in source.glob("*.safetensors"))
            ) as show:
                convert(source, source / model.gguf, show)
        (source / "Modelfile").write_text(model.modelfile)
        done = subprocess.run(
            [self._program, "create", model.tag, *([] if model.gguf else ["--quantize", "q8_0"])],
            cwd=source,
            env=self._environment(url.removesuffix("/v1")),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SetupError(f"The conversion failed: {done.stderr.strip()[-300:]}")
        shutil.rmtree(source)
        self._drop_unconverted()

    def _drop_unconverted(self) -> None:
        """Delete Ollama's copy of the download (twice the model's size), kept until a restart."""
        store = self.folder / "models"
        used = "".join(p.read_text() for p in (store / "manifests").rglob("*") if p.is_file())
        for blob in (store / "blobs").glob("sha256-*"):
            if blob.name.removeprefix("sha256-") not in used:
                blob.unlink()

    def _environment(self, address: str) -> dict[str, str]:
        return programs.environment(
            HOME=str(self.folder),
            OLLAMA_HOST=address,
            OLLAMA_MODELS=str(self.folder / "models"),
            # The other engine splits SmolLM2's text into tokens that it was not trained on.
            OLLAMA_NEW_ENGINE="1",
            OLLAMA_NUM_PARALLEL=str(BATCH_SIZE),
            OLLAMA_NO_CLOUD="1",
            OLLAMA_KEEP_ALIVE="30m",
        )

    def _read_record(self) -> dict[str, int]:
        try:
            return dict(json.loads(self._record.read_text()))
        except (OSError, ValueError):
            return {}
