import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from porebench.data import download


@pytest.fixture
def source(l3sf, monkeypatch):
    """A loopback server with the pinned source's paths, for every 74th image."""
    wanted = [each for number, each in enumerate(download.manifest()) if number % 148 < 2]
    monkeypatch.setattr(download, "manifest", lambda: wanted)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for each in wanted:
        (target := Path("served", each.path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(l3sf / each.path.removeprefix("L3SF_V2/"), target)
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=Path("served").resolve())) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", [Path("served", each.path) for each in wanted], requests
        server.shutdown()


def test_the_manifest_matches_all_of_l3sf(l3sf):
    expected = download.manifest()
    assert len(expected) == 2 * 740
    for path, digest in expected:
        assert download.file_digest(l3sf / path.removeprefix("L3SF_V2/"), path) == digest


def test_a_broken_download_goes_on_and_registers(cli, source):
    url, files, requests = source
    files[1].write_bytes(files[1].read_bytes().replace(b"\n", b"\r\n"))
    files[-1].rename("away")
    assert "repeat the command" in cli.refused(f"data get l3sf --url {url}")
    assert cli.rows("data list") == []
    Path("away").rename(files[-1])
    requests.clear()
    assert "CC BY-NC-SA 4.0" in cli(f"data get l3sf --url {url}").err
    assert len(requests) == 1
    assert cli.rows("data check l3sf")[0]["images"] == 10


def test_a_file_with_other_content_is_refused(cli, source):
    url, files, _ = source
    files[0].write_bytes(files[0].read_bytes()[:-1])
    assert files[0].name in cli.refused(f"data get l3sf --url {url}")
    assert not list(Path("home/data").rglob(f"R1/{files[0].name}"))
