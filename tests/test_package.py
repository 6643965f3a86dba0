import subprocess
import sys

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
