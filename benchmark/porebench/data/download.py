"""Fetching the annotated part of L3-SF from the survey's repository, file by file."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from importlib.resources import files
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry

from ..core.console import duration, note, track
from ..core.errors import PorebenchError, one_line
from ..core.files import PathLike, digest_bytes, home
from ..core.pores import distinct
from .catalogue import add_data
from .points import Convention, read_points

if TYPE_CHECKING:
    import pandas as pd

URL = (
    "https://raw.githubusercontent.com/azimIbragimov/Fingerprint-Pore-Detection-A-Survey/"
    "c9032e8b6af6ff58b0b0cdb5a178d71dc60e067e"
)
LICENCE = (
    "L3-SF is by André Brasil Vieira Wyzykowski, Mauricio Pamplona Segundo and Rubisley de Paula Lemes "
    "(arXiv 2002.03809), under CC BY-NC-SA 4.0: credit them, share alike, and make no commercial use of it."
)
_ROOT = "L3SF_V2/Pore ground truth"
CONNECTIONS = 8
RETRIES = 6
BACK_OFF = 1.0  # seconds, doubled at each further retry, where the server names no time
LONGEST_WAIT = 600  # seconds


class Expected(NamedTuple):
    path: str
    digest: str


def manifest() -> list[Expected]:
    """Every file's path in the source, and its digest."""
    expected = []
    for line in files("porebench").joinpath("data", "l3sf.txt").read_text("ascii").splitlines()[1:]:
        name, image, points = line.split()
        expected.append(Expected(f"{_ROOT}/Fingerprint Images/{name}.jpg", image))
        expected.append(Expected(f"{_ROOT}/Ground truth/{name}.tsv", points))
    return expected


def file_digest(path: Path, name: str) -> str:
    """Of an image's bytes, or of an annotation's parsed points, since its line ends may differ."""
    if name.endswith(".jpg"):
        return digest_bytes(path.read_bytes())
    return digest_bytes(distinct(read_points(path).xy).astype("<f8").tobytes())


def get_l3sf(folder: PathLike | None = None, url: str = URL) -> pd.DataFrame:
    """Download what `folder` lacks, check it all, register it as `l3sf`, and return its counts."""
    root = Path(folder) if folder else home("data") / "downloads"
    note(LICENCE)
    expected = manifest()
    pool, stopped = ThreadPoolExecutor(CONNECTIONS), Event()
    with _session(stopped) as session:
        try:
            outcomes = pool.map(lambda each: _fetch(each, root, url, session), expected)
            fetched = sum(track(outcomes, "downloading", len(expected)))
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
    note(f"{fetched} files downloaded to {root}; {len(expected) - fetched} were already there")
    return add_data("l3sf", root / "L3SF_V2", forget=[field.name for field in fields(Convention)])


def _session(stopped: Event) -> requests.Session:
    """A session that retries when the server is busy, until `stopped` is set."""

    class AnnouncedRetry(Retry):
        """Says that it waits, and wakes when the download is given up, so that Ctrl-C ends it at once."""

        def sleep(self, response: BaseHTTPResponse | None = None) -> None:
            asked = None if response is None else self.get_retry_after(response)
            seconds = asked or self.get_backoff_time()
            if seconds > LONGEST_WAIT:
                raise PorebenchError(f"the server asks for a pause of {duration(seconds)}; repeat the command then")
            if seconds >= 5:
                note(f"The server is busy; trying again in {duration(seconds)}")
            if stopped.wait(seconds):
                raise PorebenchError("the download was stopped; repeat the command to go on")

    retry = AnnouncedRetry(
        RETRIES, connect=2, backoff_factor=BACK_OFF, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=CONNECTIONS, max_retries=retry))
    return session


def _sound(path: Path, expected: Expected) -> bool:
    try:
        return path.is_file() and file_digest(path, expected.path) == expected.digest
    except PorebenchError:
        return False


def _fetch(expected: Expected, root: Path, url: str, session: requests.Session) -> bool:
    path = root / expected.path
    if _sound(path, expected):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, source = path.with_name(f".{path.name}.partial"), f"{url.rstrip('/')}/{quote(expected.path)}"
    try:
        response = session.get(source, timeout=30)
        response.raise_for_status()
        partial.write_bytes(response.content)
        if not _sound(partial, expected):
            raise PorebenchError(f"{source} is not the file that L3-SF has there; check --url")
        partial.replace(path)
    except OSError as error:
        raise PorebenchError(
            f"cannot download {source} ({one_line(error)[:100]}); repeat the command to go on, or get the set "
            "from its authors and use `porebench data add l3sf PATH`"
        ) from None
    finally:
        partial.unlink(missing_ok=True)
    return True
