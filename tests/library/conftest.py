import pytest

from incdbscan.engine.indexes.index_bridge import INDEXES


@pytest.fixture(params=INDEXES)
def index(request):
    return request.param
