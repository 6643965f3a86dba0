import loky
import psutil
import pytest

from lobule.runner import resources

GIB = 2**30


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Eight cores, and the given memory and control groups."""

    def set_up(free_gib, groups="", limits=()):
        memory = psutil.virtual_memory()._replace(available=free_gib * GIB)
        monkeypatch.setattr(loky, "cpu_count", lambda: 8)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
        monkeypatch.delenv("SLURM_MEM_PER_NODE", raising=False)
        monkeypatch.setattr(resources, "CGROUPS", tmp_path)
        monkeypatch.setattr(resources, "CGROUP_LIST", tmp_path / "list")
        for name, content in {"list": groups, **dict(limits)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content), encoding="utf-8")

    return set_up


@pytest.mark.parametrize(
    ("slides", "free_gib", "asked", "expected"),
    [
        (1, 64, None, (1, None)),
        (2, 64, None, (2, 4)),
        (99, 64, None, (8, 1)),
        (99, 3.1, None, (2, 4)),
        (99, 0.5, None, (1, 8)),
        (99, 3.1, 4, (4, 2)),
    ],
)
def test_workers_fit_the_cores_and_the_memory(machine, slides, free_gib, asked, expected):
    machine(free_gib)
    assert resources.share_out(slides, asked) == expected


def room_for_two():
    return 4 * GIB + psutil.Process().memory_info().rss


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/\n", "memory.max"),
        ("0::/slurm/job_7/step_0\n", "slurm/job_7/memory.max"),
        ("5:cpu,cpuacct:/job\n4:memory:/job\n", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_workers_fit_a_container_or_a_job_on_a_large_host(machine, groups, file):
    machine(512, groups, {"slurm/job_7/step_0/memory.max": "max\n", file: f"{room_for_two()}\n"})
    assert resources.share_out(99, None) == (2, 4)


def test_workers_fit_what_slurm_granted(machine, monkeypatch):
    machine(512)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", str(room_for_two() // 2**20))
    assert resources.share_out(99, None) == (2, 4)
