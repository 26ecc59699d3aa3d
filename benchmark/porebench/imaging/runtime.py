"""Running a trained network on ONNX Runtime, which starts in a fraction of the time that torch takes."""

import os
import threading
from functools import cache
from pathlib import Path

import numpy as np

from ..core.errors import one_line
from ..core.pores import Array
from ..core.tensorfile import Damaged
from ..core.threads import thread_count

INPUT = "pixels"
OPSET = 13  # old enough for OpenCV 4's and MATLAB's importers
_LARGEST_REUSED_BLOCK = 31 * 2**20  # bytes: just under glibc's own limit
_LOADING = threading.Lock()


class Session:
    """The network in an ONNX file's `content`. Several threads may call it at once."""

    def __init__(self, content: bytes, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leave idle cores to other work
        options.enable_mem_pattern = False  # it would keep a plan for every size of image
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, images: Array) -> Array:
        """From (batch, rows, columns) to (batch, outputs, the map's rows, the map's columns)."""
        return np.asarray(self._session.run(None, {INPUT: np.ascontiguousarray(images[:, None], np.float32)})[0])


def session_of(path: Path) -> Session:
    """A file's network, loaded once, on as many threads as the caller may use."""
    with _LOADING:
        return _loaded(path, thread_count(), os.getpid())


@cache
def _loaded(path: Path, threads: int, process: int) -> Session:
    """A forked `process` needs its own, since it has none of its parent's threads."""
    _keep_freed_memory()
    try:
        return Session(path.read_bytes(), threads)
    except ImportError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no class
        raise Damaged(f"{path} is missing or damaged ({one_line(error)[:120]}); install it again") from None


def _keep_freed_memory() -> None:
    """Have an image's arrays reuse the memory of the last one's, which saves a tenth of the time.

    glibc hands freed memory back to the system, and faults it in again, unless it has seen a larger block freed.
    """
    np.empty(_LARGEST_REUSED_BLOCK, np.uint8)
