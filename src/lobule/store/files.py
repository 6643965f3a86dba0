"""Files that are replaced whole or not at all, and only if they are Lobule's."""

import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from lobule.errors import LobuleError, OutputError
from lobule.progress import Progress, silent

WORKSPACE = ".lobule"  # in an output folder: the lock, and all that is unfinished
_SIGNATURE_WITHIN = 4096  # bytes


def check_replaceable(path: Path, signature: str | Callable[[Path], bool]) -> None:
    """Raise LobuleError unless `path` is absent, an empty folder, or Lobule's own.

    `signature` is text that Lobule writes at the start of such a file, or a test of the path.
    """
    if not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir())):
        return
    if not (signature(path) if callable(signature) else _is_signed(path, signature)):
        raise LobuleError(
            f"{path} is not Lobule's own, and will not be overwritten. "
            "Move it, or choose another output folder."
        )


def _is_signed(path: Path, signature: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return signature.encode("utf-8") in file.read(_SIGNATURE_WITHIN)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn the system's failure to write into an OutputError, which stops a run."""
    try:
        yield
    except OSError as error:
        if WORKSPACE in folder.parts:
            folder = Path(*folder.parts[: folder.parts.index(WORKSPACE)])
        raise OutputError(
            f"Cannot write to {folder}: {error.strerror or error}. Finished results are safe. Make "
            "room or check the folder's permissions, then run the same command to resume."
        ) from error


def _beside(path: Path, state: str) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}.{state}{path.suffix[:8]}")


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _beside(path, "partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` on success.

    Whatever was at `path` is deleted, so the caller first checks that it is Lobule's to delete.
    """
    partial, replaced = _beside(path, "partial"), _beside(path, "replaced")
    partial.mkdir(parents=True)
    try:
        yield partial
        if path.exists():
            path.rename(replaced)
        partial.rename(path)
    finally:
        if replaced.exists() and not path.exists():
            replaced.rename(path)
        shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(replaced, ignore_errors=True)


@contextmanager
def locked(folder: Path, progress: Progress = silent, wait: bool = True) -> Iterator[None]:
    """Hold `folder` against other runs. Raises OutputError, also if it must `wait` and may not.

    The system frees the lock when its holder dies, so a kill leaves nothing to clear.
    """
    import filelock

    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder} is a file. Give a folder for the output.")
    waiting = f"Waiting for another run in {folder} to end"
    # A soft lock is only a file, which a kill would leave behind.
    lock = filelock.FileLock(
        folder / WORKSPACE / "lock", thread_local=False, fallback_to_soft=False
    )
    with writing(folder):
        (folder / WORKSPACE).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            if not wait:
                raise OutputError(f"Another run is using {folder}. Wait, or stop it.") from None
            progress(waiting, 0, 1)
            lock.acquire(poll_interval=0.25)
            progress(waiting, 1, 1)
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP):
                raise
            raise OutputError(
                f"The file system of {folder} has no locks. Choose an output folder on another."
            ) from None
    try:
        yield
    finally:
        lock.release()


def free_path(folder: Path, before: str, after: str) -> Path:
    """The first name in `folder` that is free, of those with 1, 2, 3... between the two parts."""
    paths = (folder / f"{before}{number}{after}" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def duplicate(source: str | Path, target: str | Path) -> None:
    """Give a file, link or folder a second name, without copying where the system allows."""
    if Path(source).is_symlink():
        shutil.copy2(source, target, follow_symlinks=False)
    elif Path(source).is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=duplicate)
    else:
        try:
            os.link(source, target)
        except OSError:  # a file system without hard links
            shutil.copy2(source, target)
