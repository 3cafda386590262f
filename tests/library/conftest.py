import pytest

from incdbscan.engine.indexes.choice import INDEXES


@pytest.fixture(params=INDEXES)
def index(request):
    return request.param
