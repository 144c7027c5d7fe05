import shutil

import pytest
from servers import NO_SERVER, lyn_serve, tf_serving


@pytest.fixture(scope="session")
def demo(tiny, tmp_path_factory):
    """A folder of versions that holds the tiny export."""
    return shutil.copytree(tiny.export, tmp_path_factory.mktemp("served") / "demo/1").parent


@pytest.fixture(scope="session")
def ours(demo):
    with lyn_serve(demo) as server:
        yield server


@pytest.fixture(scope="session")
def theirs(demo):
    with tf_serving(demo) as server:
        yield server


@pytest.fixture(params=["ours", pytest.param("theirs", marks=NO_SERVER)])
def server(request):
    """`lyn serve`, and then TF Serving."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def direct(demo):
    """The export in this process."""
    from serving.calling import called_directly

    return called_directly(demo / "1")
