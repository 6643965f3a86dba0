"""The model card."""

from pathlib import Path

import jinja2

from lobule.evaluation import Evaluation
from lobule.evaluation.summary import describe
from lobule.model.folder import CARD
from lobule.model.manifest import Manifest


def write_card(folder: Path, manifest: Manifest, report: Evaluation) -> None:
    """`report` is the validation's JSON."""
    source = Path(__file__).with_name("card.md.jinja").read_text(encoding="utf-8")
    template = jinja2.Template(source, trim_blocks=True, undefined=jinja2.StrictUndefined)
    card = template.render(model=manifest, report=report, describe=describe)
    (folder / CARD).write_text(card, encoding="utf-8")
