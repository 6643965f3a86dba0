"""Audit 40 assembled cases with invented reports, some wrong on purpose, and see where those rank.

    python benchmarks/audit_cases.py FOLDER [--data ../shared/data] [--model DIR]
    lobule view FOLDER/out

Most slides are BACH fields laid on glass. The ready model learned from those, so they test the
audit and not the model. Only the scans, marked below, are new to it. The exit code is 1 unless
every planted missed cancer ranks above every other case.
"""

import argparse
import random
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import Image

import lobule
from lobule.audits.record import Audit
from lobule.tables import write_table

FIELD_MPP, MARGIN_PX, GLASS = 0.56, 300, 243
HEADER = ("slide", "case", "report", "pathologist", "site", "signed out")
MISSED = "possible_missed_cancer"


class Case(NamedTuple):
    report: str
    slides: str  # each a BACH class, a scan in the data, `empty` or `missing`
    expected: str = "agrees"


CASES = [
    Case("B2 - fibroadenoma", "benign normal invasive", MISSED),
    Case("Fibrocystic change; no evidence of malignancy", "normal dcis", MISSED),
    Case("B3 - ADH", "benign dcis normal normal", MISSED),
    Case("B1", "normal scans/A03-2.tiff", MISSED),
    Case("Stromal fibrosis. Negative for carcinoma.", "sections/breast-core.tiff", MISSED),
    Case("B5a DCIS, high grade, no invasion", "dcis invasive", "possible_missed_invasion"),
    Case("IDC NST G2", "normal benign", "cancer_not_seen"),
    Case("B2", "benign missing", "incomplete"),
    Case("M-90100", "benign empty", "incomplete"),
    Case("See supplementary report", "benign", "unknown_report"),
    Case("See supplementary report", "normal", "unknown_report"),
    Case("Atypical ducts, cannot exclude DCIS", "benign", "unknown_report"),
    Case("B2 benign breast tissue", "normal benign " * 6),
    Case("Benign breast tissue with fibrocystic change", "sections/A01.tiff"),
    Case("B1 - normal breast tissue", "normal normal"),
    Case("B1", "normal"),
    Case("Unremarkable fibrofatty tissue", "normal normal"),
    Case("M-00100", "normal"),
    Case("No significant abnormality", "normal"),
    Case("B2 - fibroadenoma", "benign normal"),
    Case("Fibroadenoma (B2)", "benign"),
    Case("9010/0", "benign benign"),
    Case("UDH, no atypia", "benign normal"),
    Case("Sclerosing adenosis; no evidence of invasive carcinoma", "benign"),
    Case("Left breast, 2 o'clock: columnar cell change with calcifications", "benign normal"),
    Case("Negative for malignancy", "normal benign"),
    Case("B3 - intraductal papilloma without atypia", "benign"),
    Case("Radial scar", "benign normal"),
    Case("ADH", "benign"),
    Case("B5a", "dcis normal"),
    Case("DCIS, intermediate grade, cribriform", "dcis"),
    Case("8500/2", "benign dcis"),
    Case("Ductal carcinoma in situ. Invasive carcinoma is not identified.", "dcis dcis"),
    Case("B5b", "invasive normal"),
    Case("IDC NST G2", "invasive"),
    Case("M-85003", "normal invasive"),
    Case("Invasive lobular carcinoma, grade 2, ER positive, HER2 negative", "invasive"),
    Case("B5b IDC + DCIS", "dcis invasive benign"),
    Case("Invasive carcinoma, no lymphovascular invasion", "invasive invasive"),
    Case("B5", "scans/A03-8.tiff"),
]


def assemble(folder: Path, data: Path) -> dict[str, Case]:
    """Write a folder of slides for each case, and reports.csv. Returns the cases by name."""
    chance = random.Random(0)
    fields = {}
    for label in ("normal", "benign", "dcis", "invasive"):
        fields[label] = sorted((data / "bach" / label).glob("*.jpg"))
        chance.shuffle(fields[label])
    shuffled = chance.sample(CASES, len(CASES))
    cases = {f"S26-{number}": case for number, case in enumerate(shuffled, 101)}
    rows = []
    for name, case in cases.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        about = (
            f"Pathologist {chance.choice('ABC')}",
            chance.choice(["North", "South"]),
            f"2026-{chance.randint(1, 3):02}-{chance.randint(1, 28):02}",
        )
        for block, source in enumerate(case.slides.split(), 1):
            slide = f"{name}/A{block}.tiff"
            if source in fields:
                lay_on_glass(fields[source].pop(), folder / slide)
            elif source == "empty":
                (folder / slide).write_bytes(b"")
            elif source != "missing":
                shutil.copyfile(data / source, folder / slide)
            rows.append((slide, name, case.report, *about))
    write_table(folder / "reports.csv", HEADER, rows)
    return cases


def lay_on_glass(field: Path, slide: Path) -> None:
    pixels = np.asarray(Image.open(field).convert("RGB"))
    margins = ((MARGIN_PX, MARGIN_PX), (MARGIN_PX, MARGIN_PX), (0, 0))
    tifffile.imwrite(
        slide,
        np.pad(pixels, margins, constant_values=GLASS),
        tile=(256, 256),
        compression="jpeg",
        resolution=(1e4 / FIELD_MPP, 1e4 / FIELD_MPP),
        resolutionunit="CENTIMETER",
    )


def tell(audit: Audit, cases: dict[str, Case]) -> bool:
    """Print the cases that are flagged or should be. Returns whether the misses are on top."""
    print(f"{'Rank':>4}  {'Case':8} {'Cancer':>6}  {'Finding':25} {'Expected':25} Report")
    for rank, audited in enumerate(audit.cases, 1):
        case = cases[audited.name]
        if {audited.finding, case.expected} != {"agrees"}:
            found = f"{audited.p_cancer or 0:6.0%}  {audited.finding:25} {case.expected:25}"
            scan = " (a scan)" if "/" in case.slides else ""
            print(f"{rank:4}  {audited.name:8} {found} {case.report}{scan}")
    as_expected = sum(cases[each.name].expected == each.finding for each in audit.cases)
    ranks = [n for n, each in enumerate(audit.cases, 1) if cases[each.name].expected == MISSED]
    print(f"Findings as expected: {as_expected} of {len(cases)}.")
    print(f"Ranks of the {len(ranks)} planted missed cancers: {ranks}.")
    return ranks[-1] == len(ranks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    cases = assemble(given.folder, given.data)
    audit = lobule.audit(given.folder / "reports.csv", given.folder / "out", model=given.model)
    sys.exit(0 if tell(audit, cases) else 1)


if __name__ == "__main__":
    main()
