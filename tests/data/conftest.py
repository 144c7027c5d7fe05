import io
import json

import pytest
from PIL import Image

from lyn_tf.data.reading import Reading
from lyn_tf.data.sources import read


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


@pytest.fixture
def labels(tmp_path):
    """Reads a path under the test's folder, and gives each image's annotations by its name."""

    def labels(source="", **flags):
        dataset = read(tmp_path / source, Reading(**flags))
        labels.dataset, labels.notes = dataset, " ".join(dataset.notes)
        return {example.name: list(example.annotations) for example in dataset.examples}

    return labels


@pytest.fixture
def encoded():
    """A real picture of one colour."""

    def encoded(colour="red", format="PNG", **options):
        Image.new("RGB", (16, 12), colour).save(buffer := io.BytesIO(), format, **options)
        return buffer.getvalue()

    return encoded
