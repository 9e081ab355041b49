import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    folder = tmp_path / "mon modèle"
    folder.mkdir()
    monkeypatch.chdir(folder)
