import gc
import os

import pytest

import liftwatch.tasks  # noqa: F401 (no telemetry from the tests either)
from liftwatch.flows.server import prefect_api
from liftwatch.settings import Settings
from liftwatch.settings.project import Project

pytest.register_assert_rewrite("tests.helpers")
gc.set_threshold(200_000)  # as the command line does
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
for inherited in ("PREFECT_API_URL", "PREFECT_PROFILE"):
    os.environ.pop(inherited, None)


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """A real Prefect API. Its variables are taken back, so that a command in another process starts its own."""
    before = dict(os.environ)
    with prefect_api(Project(tmp_path_factory.mktemp("prefect"), Settings()), verbose=False):
        variables = {name: value for name, value in os.environ.items() if before.get(name) != value}
        for name in variables.keys() - before.keys():
            del os.environ[name]
        yield variables


@pytest.fixture
def project(prefect_server, tmp_path):
    from tests.helpers import Folder

    return Folder(tmp_path / "project")


@pytest.fixture
def save(tmp_path):
    def saved(content, name="data.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved
