"""Doing a job so that its failure is one line of text, and stops no other job."""

import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path

from ..core.code_version import METHODS_DIRECTORY
from ..core.errors import PorebenchError, one_line
from .execute import JobContext, execute
from .jobs import Job, code_version, data_code_version


def attempt(job: Job, context: JobContext) -> str | None:
    """Do a job, and return its error as one line, with the line of the method's own code that it came from."""
    try:
        here = code_version(context.registry.get(job.method)), data_code_version(job.items())
        if here != (job.version, job.data_code):
            raise PorebenchError("the method or porebench differs between this worker and the command; make them alike")
        with redirect_stdout(sys.stderr):  # what a plugin prints is no part of the results
            execute(job, context)
    except (Exception, SystemExit) as error:
        own_paths = {Path(stamp.path) for stamp in job.sources}.union(METHODS_DIRECTORY.glob("*.py"))
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in own_paths]
        return one_line(error) + (f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else "")
    return None
