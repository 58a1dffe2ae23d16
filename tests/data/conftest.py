from pathlib import Path

import pytest

from bayeslcm.data.reading import read_ratings


@pytest.fixture
def read_text(tmp_path):
    """Read a file that holds the given text."""

    def read(text, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_ratings(path, **options)

    return read


@pytest.fixture
def published():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the published data sets in ../shared/data are not part of the repository")
    return folder
