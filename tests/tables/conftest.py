import pytest

from churnlens.tables import ReadOptions, open_table


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file and opens it."""

    def save_and_open(content, **options):
        path = tmp_path / "input.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, ReadOptions(**options))

    return save_and_open
