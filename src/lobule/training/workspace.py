"""The cache that lets a killed training run go on where it stopped, and reading slides into it."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lobule.errors import LobuleError
from lobule.progress import Progress
from lobule.runner.pool import Fault, Item, RunOptions, map_slides
from lobule.store.files import locked, replacing_file, writing

Arrays = dict[str, Any]
Value = TypeVar("Value")


@dataclass(frozen=True)
class Workspace:
    """Each file is named for all that produced it, so none is ever stale."""

    folder: Path
    options: RunOptions = field(default_factory=RunOptions)  # how slides are read

    def path(self, kind: str, made_from: object, suffix: str) -> Path:
        (self.folder / kind).mkdir(exist_ok=True)
        return self.folder.absolute() / kind / (digest(made_from) + suffix)

    def arrays(self, kind: str, made_from: object, make: Callable[[], Arrays]) -> Path:
        """The file that holds what `make` returns; it is called only if there is none."""
        path = self.path(kind, made_from, ".npz")
        if not path.exists():
            self._save(path, make())
        return path

    def read_slides(
        self, activity: str, read: Callable[[Item, Progress], Value], items: Sequence[Item]
    ) -> Iterator[tuple[Item, Value]]:
        """Yield each item with what `read` returns for it, as the workers finish.

        A slide that fails stops no other. LobuleError then names every such slide.
        """
        faults = []
        with closing(map_slides(read, items, activity, **self.options)) as values:
            for item, value in values:
                if isinstance(value, Fault):
                    faults.append(f"{item.slide}: {value.reason}")
                else:
                    yield item, value
        if faults:
            remedy = "Mend these slides or take them out, then run the same command to resume."
            raise LobuleError("\n".join([*faults, remedy]))

    def arrays_of_slides(
        self,
        activity: str,
        read: Callable[[Item, Progress], Arrays],
        kind: str,
        made_from: Mapping[Item, object],
    ) -> list[Path]:
        """For each item, the file of what `read` returns. Only slides that lack one are read."""
        paths = {item: self.path(kind, key, ".npz") for item, key in made_from.items()}
        missing = [item for item, path in paths.items() if not path.exists()]
        for item, arrays in self.read_slides(activity, read, missing):
            self._save(paths[item], arrays)
        return list(paths.values())

    def _save(self, path: Path, arrays: Arrays) -> None:
        with writing(self.folder), replacing_file(path) as partial:
            np.savez(partial, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)


def digest(made_from: object) -> str:
    content = made_from if isinstance(made_from, bytes) else repr(made_from).encode()
    return hashlib.sha256(content).hexdigest()[:24]


@contextmanager
def open_workspace(out: Path, cache: Path | None, options: RunOptions) -> Iterator[Workspace]:
    """Without `cache`, it lies beside the model until that is saved: it holds patients' tissue."""
    folder = cache or out.with_name(f".{out.name}.training")
    with locked(folder, wait=False):
        yield Workspace(folder, options)
    if cache is None:
        shutil.rmtree(folder)
