import pytest

from tests.support.site import Site


@pytest.fixture
def nodes(tmp_path, postgres):
    """Two sites on one database and one clock."""
    url = postgres.new_url()
    one, two = Site(tmp_path / "one", url), Site(tmp_path / "two", url)
    two.clock = one.clock
    return one, two
