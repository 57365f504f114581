import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of checks and real data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        if os.environ.get("CI") == "true":
            pytest.fail(f"{folder} is missing")
        pytest.skip(f"{folder} is missing")
    return folder
