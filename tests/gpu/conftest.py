import pytest
import torch

from tests.gpu.card import simulated_card
from tests.night.conftest import shop, shop_rows  # noqa: F401


@pytest.fixture
def card():
    """A simulated card, which a test can fill or break."""
    with simulated_card() as simulated:
        yield simulated


@pytest.fixture
def gpu(request):
    """The machine's card, or else a simulated one."""
    if not torch.cuda.is_available():
        request.getfixturevalue("card")
