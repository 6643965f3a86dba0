"""How many slides this machine can read at once."""

import os
from pathlib import Path

import loky
import psutil

WORKER_BYTES = 1.5 * 2**30
CGROUP_LIST, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def share_out(slides: int, workers: int | None) -> tuple[int, int | None]:
    """How many workers to start, and the threads of each; a lone worker has every core."""
    if slides <= 1 or workers == 1:
        return 1, None
    cores = loky.cpu_count()  # heeds the limits of a container or a SLURM job
    fitting = max(1, int(free_memory() / WORKER_BYTES))
    workers = min(slides, workers or min(cores, fitting))
    return workers, max(1, cores // workers)


def free_memory() -> int:
    """In bytes. psutil sees only the host, and not a container's or a SLURM job's limit."""
    limits = _cgroup_limits()
    slurm_mib = os.environ.get("SLURM_MEM_PER_NODE", "")
    if slurm_mib.isdecimal() and int(slurm_mib):  # some sites enforce it without a cgroup
        limits.append(int(slurm_mib) * 2**20)
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(limit - used for limit in limits)])


def _cgroup_limits() -> list[int]:
    """Of this process's control group and of those above it, in version 2 or 1."""
    lines = CGROUP_LIST.read_text(encoding="utf-8").splitlines() if CGROUP_LIST.exists() else []
    files = []
    for line in lines:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                files.append(CGROUPS / level / "memory.max")
            elif "memory" in controllers.split(","):
                files.append(CGROUPS / "memory" / level / "memory.limit_in_bytes")
    values = [file.read_text(encoding="utf-8") for file in files if os.access(file, os.R_OK)]
    return [int(value) for value in values if value.strip().isdecimal()]
