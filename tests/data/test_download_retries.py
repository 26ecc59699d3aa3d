import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from PIL import Image

from porebench.data import download


@pytest.fixture
def server(mine, monkeypatch):
    """Serves one annotated image on loopback. The image's first answers are `refusals`: (status, Retry-After)."""
    Image.open(mine / "f1_1.png").save(mine / "f1_1.jpg", quality=95)
    files = {f"L3SF_V2/R1/{name}": mine / name for name in ("f1_1.jpg", "f1_1.csv")}
    expected = [download.Expected(path, download.file_digest(file, path)) for path, file in files.items()]
    monkeypatch.setattr(download, "manifest", lambda: expected)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    state = SimpleNamespace(refusals=[], waits=[])

    class Unhurried(threading.Event):
        def wait(self, seconds):
            state.waits.append(seconds)
            return self.is_set()

    monkeypatch.setattr(download, "Event", Unhurried, raising=False)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            refuses = state.refusals and self.path.endswith(".jpg")
            status, retry_after = state.refusals.pop(0) if refuses else (200, None)
            self.send_response(status)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            self.wfile.write(b"" if refuses else files[unquote(self.path[1:])].read_bytes())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        state.command = f"data get l3sf --out got --url http://127.0.0.1:{running.server_port}"
        yield state
        running.shutdown()


def test_a_busy_server_is_given_the_time_that_it_asks_for_or_ever_more(cli, server):
    server.refusals = [(429, "37"), (429, None), (503, None), (502, None)]
    assert "trying again in 37 s" in cli(server.command).err
    assert server.waits == [37, 2, 4, 8]
    assert Path("got/L3SF_V2/R1/f1_1.jpg").read_bytes() == Path("mine/f1_1.jpg").read_bytes()


def test_a_server_that_stays_busy_is_given_up(cli, server):
    server.refusals = [(429, "1")] * 100
    message = cli.refused(server.command)
    assert "429" in message and "repeat the command" in message
    assert server.waits == [1] * 6


def test_a_very_long_pause_is_left_to_the_user(cli, server):
    server.refusals = [(429, "3600")]
    assert "pause of 60 minutes" in cli.refused(server.command)
    assert server.waits == []
