import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import lobule


def test_importing_the_package_loads_no_library():
    code = "import sys, lobule; print(*{'numpy', 'pydantic', 'onnxruntime'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ""


def test_a_subpackage_needs_no_import_of_its_own():
    subprocess.run([sys.executable, "-c", "import lobule; lobule.report.read_result"], check=True)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="diagnoze"):
        _ = lobule.diagnoze


def test_the_api_page_is_what_the_docstrings_say():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "write_api_page.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run `make docs`"
