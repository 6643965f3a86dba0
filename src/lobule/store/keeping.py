"""What is kept of a slide's folder when one command's result in it is replaced."""

import os
from pathlib import Path

from lobule.store.files import duplicate, free_path
from lobule.store.receipts import (
    DIAGNOSE,
    NUCLEI_FILES,
    RECORDS,
    UNCHECKED,
    Receipt,
    is_intact,
    owned_files,
    read_receipts,
)

EARLIER = "earlier"  # in a slide's folder: each command's last good result, if not the current one
# With no receipt to vouch for it, a file of such a name must not pass for part of a result.
_RESERVED = {
    *(EARLIER, "receipt.json", *RECORDS.values(), *NUCLEI_FILES, "report.html", "patches.csv"),
    *("heatmap.npz", "heatmap.png", "thumbnail.jpg", "regions.geojson", "regions.xml"),
}


def is_same_scan(one: Receipt, other: Receipt) -> bool:
    """A file that could not be read is no sign of a new scan."""
    return one.fingerprint == other.fingerprint or not (one.fingerprint and other.fingerprint)


def carry_over(old: Path, new: Path, command: str, receipt: Receipt) -> None:
    """Add to `new`, which holds the command's result, all that is worth keeping of `old`.

    `old` stays whole until it is replaced.
    """
    # The commands that need no room in `earlier`.
    served = {command} if receipt.succeeded else set()
    users_files: list[Path] = []
    for folder in filter(Path.is_dir, (old, old / EARLIER)):
        receipts = read_receipts(folder)
        unowned = set(folder.iterdir())
        for owner, theirs in receipts.items():
            paths = [folder / name for name in owned_files(folder, owner, receipts)]
            unowned -= set(paths)
            if folder == old and owner != command and is_same_scan(theirs, receipt):
                paths = _place(paths, new, owner)
            elif theirs.succeeded and owner not in served:
                served.add(owner)
                (new / EARLIER).mkdir(exist_ok=True)
                paths = _place(paths, new / EARLIER, owner)
            for path in paths:
                if not is_intact(path, theirs.files.get(path.name, UNCHECKED)):
                    duplicate(path, free_path(new, "changed-", f"-{path.name}"))
        users_files += [path for path in unowned if path != old / EARLIER or not path.is_dir()]
    for path in sorted(users_files):
        taken = path.name in _RESERVED or os.path.lexists(new / path.name)
        duplicate(path, free_path(new, "changed-", f"-{path.name}") if taken else new / path.name)


def _place(paths: list[Path], folder: Path, owner: str) -> list[Path]:
    """Put a command's files in the folder. Returns those that had to give way."""
    displaced = []
    for path in paths:
        target = folder / path.name
        if target.exists() and owner == DIAGNOSE:
            displaced.append(path)
        else:
            target.unlink(missing_ok=True)
            duplicate(path, target)
    return displaced
