"""A real Dask scheduler and real workers, all on the loopback address."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from builders.runs import (
    assert_sound,
    contents_of,
    has_ended,
    held_at,
    release,
    rows_of,
    started,
    wait_for,
    with_faults,
)

import lobule
from lobule import LobuleError

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

LOOPBACK = "127.0.0.1"


@pytest.fixture
def cluster(tmp_path):
    """A scheduler with two workers, each a process that can be killed."""
    with ExitStack() as stack:
        options = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "silence_logs": 50}
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=0, **options))
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"]
        command += ["--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        cluster.pids = []
        for _ in range(2):
            worker = subprocess.Popen(command, env=with_faults(), stderr=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.kill)
            cluster.pids.append(worker.pid)
        yield cluster


def test_a_worker_killed_in_mid_run_changes_no_result(cluster, run, slide, model, out, tmp_path):
    gate = slide("gate", dark=True)
    slides = [gate, *(slide(f"s{n}", dark=n % 2, seed=n) for n in range(5))]
    options = ["-o", out, "--model", model, "--scheduler", cluster.scheduler_address]
    with started("diagnose", *slides, slide("crash"), *options) as process:
        reader = held_at(gate)
        doomed = reader.parent()
        [survivor] = {*map(psutil.Process, cluster.pids)} - {doomed}
        doomed.kill()
        wait_for(lambda: has_ended(reader))
        release(gate)
        errors = process.communicate()[1]
    assert process.returncode == 1
    assert "Traceback" not in errors
    assert "crashed" in rows_of(out)["crash"]["reason"]
    assert_sound(out)
    assert not [child for child in survivor.children() if "LokyProcess" in str(child.cmdline())]

    run(*slides, out=tmp_path / "serial")
    for path in slides:
        assert contents_of(out / path.stem) == contents_of(tmp_path / "serial" / path.stem)
    assert list(rows_of(out).values())[:-1] == list(rows_of(tmp_path / "serial").values())


def test_losing_the_scheduler_is_a_clear_error(cluster, slide, model, out):
    gate = slide("gate")
    options = ["-o", out, "--model", model, "--scheduler", cluster.scheduler_address]
    with started(
        "diagnose", gate, *options, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="3s"
    ) as process:
        held_at(gate)
        cluster.close()
        errors = process.communicate()[1]
    assert process.returncode == 1
    assert "The cluster stopped working" in errors
    assert "Traceback" not in errors


def test_an_address_with_no_scheduler_is_a_clear_error(slide, out):
    import dask

    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        ours.bind((LOOPBACK, 0))  # held, but not listening
        address = f"tcp://{LOOPBACK}:{ours.getsockname()[1]}"
        with pytest.raises(LobuleError, match="No Dask scheduler answers"):
            lobule.diagnose_all(slide("a"), out, scheduler=address)
    assert not out.exists()


SBATCH = """#!/bin/sh
cp "$1" "job-$$.sh"
# There is room for one job; the others stay in the queue.
if mkdir node 2>/dev/null; then job="bash job-$$.sh"; else job="sleep 600"; fi
setsid $job >"job-$$.log" 2>&1 </dev/null &
echo "Submitted batch job $!"
"""
SCANCEL = """#!/bin/bash
kill -KILL -- "-$1"
"""
ON_LOOPBACK = f"""
jobqueue:
  slurm:
    scheduler-options: {{host: {LOOPBACK}, dashboard_address: "{LOOPBACK}:0"}}
    worker-extra-args: [--host, {LOOPBACK}, --dashboard-address, "{LOOPBACK}:0"]
"""


@pytest.mark.skipif(not shutil.which("setsid"), reason="the stand-in for SLURM needs setsid")
def test_the_documented_slurm_recipe_runs(slide, tmp_path):
    """Stand-ins for sbatch and scancel run the real job script on this machine."""
    pytest.importorskip("dask_jobqueue")
    page = (Path(__file__).parents[2] / "docs" / "large-runs.md").read_text(encoding="utf-8")
    recipe = next(
        code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "SLURM" in code
    )
    files = {"sbatch": SBATCH, "scancel": SCANCEL, "dask.yaml": ON_LOOPBACK, "recipe.py": recipe}
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
        (tmp_path / name).chmod(0o755)
    slide("a")
    environment = os.environ | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "DASK_CONFIG": str(tmp_path / "dask.yaml"),
    }
    command = [sys.executable, "recipe.py"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=300)
    assert rows_of(tmp_path / "out")["a"]["diagnosis"]
    assert "#SBATCH --cpus-per-task=" in next(tmp_path.glob("job-*.sh")).read_text(encoding="utf-8")
