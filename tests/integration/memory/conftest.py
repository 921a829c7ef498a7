import pytest

from folkmoot import plugins


@pytest.fixture
def options(options):
    return options | {"embedding_model": "bag"}


@pytest.fixture(autouse=True)
def own_plugins(monkeypatch):
    for kind in plugins._registry:
        monkeypatch.setitem(plugins._registry, kind, {})
