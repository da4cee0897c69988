"""Timing a function, or a whole process with its children."""

import os
import subprocess
import tempfile
import time
from itertools import pairwise
from typing import Any, NamedTuple

import psutil

QUIET = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false", "NO_PROXY": "127.0.0.1"}


class Timed(NamedTuple):
    seconds: float
    answer: Any
    megabytes: float = 0
    silence: float = 0  # the longest time with no output


def call(function, *arguments):
    began = time.perf_counter()
    answer = function(*arguments)
    return Timed(time.perf_counter() - began, answer)


def process(command, cwd, **variables):
    """Memory is the peak of the process and its children together."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began, peak = time.perf_counter(), 0
        child = psutil.Popen(
            list(map(str, command)), cwd=cwd, env=os.environ | QUIET | variables, stdout=output, stderr=errors
        )
        family, looks, heard = [child], 0, {}
        while child.poll() is None:
            looks += 1
            heard.setdefault(sum(os.fstat(file.fileno()).st_size for file in (output, errors)), time.perf_counter())
            try:
                family = [child, *child.children(recursive=True)] if looks % 50 == 0 else family
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.Error:
                family = [child]
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        for file in (output, errors):
            file.seek(0)
        if child.returncode:
            raise subprocess.SubprocessError(f"{command} failed: {errors.read()[-2000:]}")
        silence = max(later - earlier for earlier, later in pairwise([began, *heard.values(), began + seconds]))
        return Timed(seconds, output.read(), peak / 1e6, silence)


def median(measure, times=3):
    return sorted((measure() for _ in range(times)), key=lambda timed: timed.seconds)[times // 2]
