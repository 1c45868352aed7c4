import pytest

from rewardmodel import Scorer, TrainingSettings, train
from tests.rewardmodel.network.bases import save_base, verdicts


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    settings = TrainingSettings(base_model=save_base(home / "base"), preset="quick", max_tokens=400)
    train(verdicts(range(6)), home / "model", settings)
    return home / "model"


@pytest.fixture(scope="package")
def scorer(folder):
    return Scorer(folder)
