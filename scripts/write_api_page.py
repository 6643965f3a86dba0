"""Write docs/api.md from the docstrings: `make docs`."""

import inspect
import textwrap
from operator import attrgetter
from pathlib import Path

import lobule

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
# Python

```python
import lobule

result = lobule.diagnose("slide.svs")  # in a notebook, it shows its heatmap
lobule.diagnose(pixels, mpp=0.5)  # a NumPy array or a Pillow image
table = lobule.to_dataframe(lobule.diagnose_all(["biopsies", "cohort.csv"], "out"))
```

A `lobule.Result` has the keys of [`result.json`](reference.md#output) as attributes.
`**options` are the command's own, as keywords. `make docs` writes this page from the docstrings.
"""
# Besides all that `lobule` itself exports.
PARTS = {
    "Results": [
        *("runs.stream_diagnoses", "report.read_result", "report.read_heatmap"),
        *("evaluation.read_evaluation", "viewer.export_reviews"),
    ],
    "Inputs": [
        *("slides.open_slide", "cohorts.load_cohort", "cohorts.assign_folds"),
        *("outlines.read_outlines", "outlines.label_patches"),
        *("tables.read_table", "tables.write_table"),
    ],
    "Nuclei and CAFE": [
        *("nuclei.find_nuclei", "nuclei.measure_each", "cafe.train_cafe", "cafe.predict_cafe"),
        *("cafe.calibrate_cafe", "cafe.compare_cafe", "cafe.reproduce_cafe"),
    ],
}


def public_names() -> dict[str, list[str]]:
    """By heading."""
    functions = [name for name in lobule.__all__ if inspect.isfunction(getattr(lobule, name))]
    records = ["Embedded", "Exported", "LobuleError"]
    return {"Commands": functions + records} | PARTS


def entry(name: str) -> str:
    thing = attrgetter(name)(lobule)
    heading = f"lobule.{name}{parameters_of(thing) if inspect.isfunction(thing) else ''}"
    text = " ".join(thing.__doc__.split())
    lines = textwrap.fill(
        text, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    )
    return f"- **`{heading}`**\n{lines}"


def parameters_of(function: object) -> str:
    """Without their types, and with `...` for a default that is not a plain value."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if not (default is parameter.empty or isinstance(default, str | int | float | None)):
            default = ...
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def page() -> str:
    parts = [INTRODUCTION]
    for heading, names in public_names().items():
        parts.append(f"## {heading}\n\n" + "\n".join(map(entry, names)) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
