"""Public models that are kept outside the project. Tests that need them skip when they are absent."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")
NETWORKS = {path.name.split(".")[0]: path for path in sorted(DATA.glob("networks/*.bif*"))}
