import logging

import pytest
import torch

# With pytest's handler on this logger, PyTorch spends seconds describing every trace.
logging.getLogger("torch.__trace").propagate = True


@pytest.fixture(autouse=True)
def _same_weights_at_each_run():
    torch.manual_seed(0)


@pytest.fixture
def example():
    return torch.zeros(1, 10)
