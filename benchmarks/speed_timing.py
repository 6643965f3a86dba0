"""The time and the peak memory of a command and all its children."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

GIB = 2**30
SAMPLE_SECONDS = 0.1


class Line(NamedTuple):
    """The moment at which the command printed a line."""

    seconds: float
    cpu_seconds: float
    memory: int


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak: int
    lines: list[Line]
    runs: int = 1

    def __str__(self) -> str:
        runs = "one run" if self.runs == 1 else f"median of {self.runs}"
        cpu, peak = f"{self.cpu_seconds:.1f} s of CPU", f"{self.peak / GIB:.2f} GiB"
        return f"{self.seconds:.2f} s ({runs}; {cpu}), {peak}"


def timed(command: Sequence[object]) -> Timing:
    """Memory is summed over the processes, so pages that they share count more than once."""
    arguments = list(map(str, command))
    environment = {name: text for name, text in os.environ.items() if "NUM_THREADS" not in name}
    environment |= {"HF_HUB_OFFLINE": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}
    samples, ended = [(0.0, 0)], threading.Event()

    def sample(process: psutil.Process) -> None:
        while not ended.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                cpu = sum(sum(member.cpu_times()[:2]) for member in family)
                samples.append((cpu, sum(member.memory_info().rss for member in family)))

    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
        start = time.perf_counter()
        with subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=errors, env=environment
        ) as child:
            threading.Thread(target=sample, args=(psutil.Process(child.pid),), daemon=True).start()
            lines, said = [], b""
            for said in child.stdout or ():  # noqa: B007 - the last line explains a failure
                lines.append(Line(time.perf_counter() - start, *samples[-1]))
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            ended.set()
        if code := os.waitstatus_to_exitcode(status):
            errors.seek(0)
            output = errors.read()[-3000:] + said.decode("utf-8", "replace")
            raise subprocess.CalledProcessError(code, arguments, output)
    # Sampling can miss a brief peak, which the system records for the largest process.
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peak = max(largest, *(memory for _, memory in samples))
    return Timing(seconds, usage.ru_utime + usage.ru_stime, peak, lines)
