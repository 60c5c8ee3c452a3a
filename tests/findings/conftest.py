import zlib

import pytest

from tests.findings.support import HookRunner

FORMS = ["decorator-sync", "class-async"]


def pytest_generate_tests(metafunc):
    """Run a plain test in both forms. The cases of a parametrized test get one form each."""
    if "runner" in metafunc.fixturenames and not metafunc.definition.get_closest_marker(
        "parametrize"
    ):
        metafunc.parametrize("runner", FORMS, indirect=True)


@pytest.fixture
def runner(request):
    form = getattr(request, "param", FORMS[zlib.crc32(request.node.name.encode()) % 2])
    return HookRunner(*form.split("-"))
