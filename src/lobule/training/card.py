"""The model card."""

from pathlib import Path
from typing import Any

import jinja2

from lobule.evaluation.outputs import in_words
from lobule.model.folder import CARD
from lobule.model.manifest import Manifest


def write_card(folder: Path, manifest: Manifest, report: dict[str, Any]) -> None:
    """`report` is the validation's JSON."""
    source = Path(__file__).with_name("card.md.jinja").read_text(encoding="utf-8")
    template = jinja2.Template(source, trim_blocks=True, undefined=jinja2.StrictUndefined)
    card = template.render(model=manifest, report=report, in_words=in_words)
    (folder / CARD).write_text(card, encoding="utf-8")
