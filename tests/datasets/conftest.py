import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes a file under the test's folder: bytes as they are, text as UTF-8, the rest as JSON."""

    def write(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def pictures(write):
    """Writes stand-ins for images, which reading never decodes. Each holds its own name."""
    return lambda *names: [write(name, name) for name in names]
