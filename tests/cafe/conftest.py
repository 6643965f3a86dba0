import pytest
from builders.feature_tables import draw_cases, write_cases

from lobule.cafe import train_cafe


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cafe")
    table = write_cases(
        folder / "training.csv",
        *draw_cases(80),
        patient=[f"p{row // 2}" for row in range(80)],
        extractor=["ours"] * 80,
    )
    train_cafe(table, folder / "model", seeds=1, jobs=1)
    return folder / "model"


@pytest.fixture(scope="session")
def paper_table(data):
    return data / "cafe" / "Features_Label_HospitalOrder.csv"
