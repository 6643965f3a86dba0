"""Print the validation table of a candidate for the ready model. Needs the train extra.

    python scripts/validate_candidate.py ../shared/data WORK [CANDIDATE]

CANDIDATE names a `Member` in ready_model/networks.py. Run it again to resume.
"""

from pathlib import Path
from typing import Annotated

import typer
from ready_model import networks
from ready_model.samples import all_samples
from ready_model.table import table
from ready_model.validation import validate


def main(data: Path, work: Path, candidate: Annotated[str, typer.Argument()] = "READY") -> None:
    work.mkdir(parents=True, exist_ok=True)
    validation = validate(getattr(networks, candidate), all_samples(data, work), work)
    print(table(validation.answers))


if __name__ == "__main__":
    typer.run(main)
