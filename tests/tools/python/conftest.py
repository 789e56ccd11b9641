import pytest

import actuon


@pytest.fixture
def demo_policy(demo_bundle):
    with actuon.Policy(demo_bundle, backend="cpu") as policy:
        yield policy
