import shutil

import pytest

from support.sheets import coded_rows, run, write

STARTS = {
    "clusters": ["cluster", "--known", "code", "--clusters", 4],
    "categories": ["train", "--labels", "code"],
}


@pytest.fixture(scope="session")
def started(tmp_path_factory, text_encoder):
    """A folder of each kind, of the same 40 rows, 12 of which have an answer. Do not change them."""
    root = tmp_path_factory.mktemp("started")
    source = write(root / "rows.csv", coded_rows())
    for kind, (command, *flags) in STARTS.items():
        assert run(command, source, *flags, "--encoder", text_encoder, "--seed", 5, "--out", root / kind) == 0
    return root


@pytest.fixture(params=STARTS)
def folder(request, started, tmp_path, monkeypatch):
    """One of those, free to change, in the working folder."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(started / request.param, tmp_path / "results")
