import pytest

from fgraph.runtime import jit


@pytest.fixture(params=["interpreted", "compiled"])
def both_modes(request, monkeypatch):
    """Run a test with the kernels as plain Python, and again compiled."""
    monkeypatch.setattr(jit, "mode", {"interpreted": "never", "compiled": "always"}[request.param])


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(jit, "mode", "always")


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save
