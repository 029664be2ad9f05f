"""The other tests here mean something only if the simulated card refuses what CUDA refuses."""

import pytest
import torch

REFUSED = {
    "mixed devices": lambda x: x + torch.ones(2, 2),
    "an index on the card": lambda x: torch.ones(3)[x.long()],
    "a host index to select by": lambda x: x.index_select(0, torch.tensor([0])),
    "NumPy": lambda x: x.numpy(),
    "an integer product": lambda x: x.long() @ x.long(),
    "the CPU's generator": lambda x: x.normal_(generator=torch.Generator()),
}


@pytest.mark.gpu
@pytest.mark.parametrize("case", REFUSED)
def test_a_card_refuses(gpu, case):
    on_card = torch.ones(2, 2, device="cuda")
    with pytest.raises((RuntimeError, TypeError)):
        REFUSED[case](on_card)


def test_the_card_counts_what_it_holds_and_what_is_copied(card):
    card.size = 1000
    first = torch.ones(100).to("cuda")
    assert (first[:10] + 1).cpu().tolist() == [2] * 10
    assert (card.used, card.peak, card.copied) == (400, 440, 440)
    with pytest.raises(torch.OutOfMemoryError):
        first.repeat(2)
