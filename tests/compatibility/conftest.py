import pytest

from tests.compatibility.release import Release


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return Release.unpack(tmp_path_factory.mktemp("release"))
