"""The report's templates, and how they write numbers."""

from base64 import b64encode
from functools import cache
from pathlib import Path

import jinja2

from lobule.labels import COLOURS, DIAGNOSES, TITLES


def percent(probability: float) -> str:
    """Never 0% or 100%: the model is never certain."""
    if probability < 0.01:
        return "<1%"
    return ">99%" if probability > 0.99 else f"{probability:.0%}"


def area(mm2: float) -> str:
    """In mm², to the precision that patches allow. Only nothing at all is 0."""
    if 0 < mm2 < 0.01:
        return "<0.01"
    return f"{mm2:.2f}" if 0 < mm2 < 10 else f"{mm2:.1f}" if mm2 else "0"


def millimetres(mm: float) -> str:
    return "<0.1" if mm < 0.05 else f"{mm:.1f}"


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode('ascii')}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates", encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent,
        area=area,
        millimetres=millimetres,
        data_uri=data_uri,
        title_of=TITLES.__getitem__,
    )
    environment.globals.update(DIAGNOSES=DIAGNOSES, COLOURS=COLOURS)
    return environment


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)
