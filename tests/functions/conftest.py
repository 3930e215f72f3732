from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def models(build_package, tmp_path_factory):
    """The package of models.yaml."""
    table = tmp_path_factory.mktemp("models") / "table.npy"
    np.save(table, np.arange(3 * 16, dtype="f4").reshape(3, 16))
    files = {name: HERE / name for name in ("models.yaml", "map.comp", "brighten.comp")}
    return build_package(files | {"table.npy": table})
