"""The one training loop, and the optimiser that models step with."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate, pairwise, starmap

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch.optim.adam import adam

from recdq.models.base import Model, Validate
from recdq.runtime.progress import step
from recdq.settings.section import Section


class TrainingParams(Section):
    learning_rate: PositiveFloat = 0.002
    # The most epochs to run.
    epochs: PositiveInt = 200
    # Epochs between two looks at the validation accuracy.
    validate_every: PositiveInt = 2
    # Looks in a row that fall short of the best before training stops.
    patience: PositiveInt = 5


def train_until_best(
    model: Model,
    run_epoch: Callable[[], None],
    validate: Validate,
    prepare_to_score: Callable[[], None] = lambda: None,
) -> None:
    """Run epochs until validation stops improving, and leave the model at its best.

    A tie goes to the later state, so a `validate` that tells nothing lets every epoch run.
    """
    params: TrainingParams = model.params
    best, best_state, misses = -math.inf, {}, 0
    with step(f"Training {type(model).__name__}", params.epochs) as advance:
        for epoch in range(1, params.epochs + 1):
            with torch.enable_grad():
                run_epoch()
            advance()
            if epoch % params.validate_every and epoch < params.epochs:
                continue
            with torch.no_grad():
                prepare_to_score()
                accuracy = validate(model)
            if accuracy < best:
                misses += 1
                if misses == params.patience:
                    break
            else:
                best, misses = accuracy, 0
                best_state = {name: t.detach().clone() for name, t in model.state().items()}
    model.restore(best_state)


@contextmanager
def seeded(seed: int, device: str) -> Iterator[np.random.Generator]:
    """Seed PyTorch inside the block only, and yield a NumPy generator with the same seed."""
    on_gpu = device != "cpu"
    with torch.random.fork_rng([torch.cuda.current_device()] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed(seed)
        yield np.random.default_rng(seed)


class Adam:
    """Fused Adam with decoupled weight decay.

    It calls PyTorch's function because PyTorch's class imports the whole compiler when first used.
    """

    def __init__(
        self, weights_by_rate: dict[float, list[torch.Tensor]], weight_decay: float = 0.0
    ) -> None:
        self._weights = [weight for group in weights_by_rate.values() for weight in group]
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._steps = [weight.new_zeros(()) for weight in self._weights]
        ends = pairwise(accumulate(map(len, weights_by_rate.values()), initial=0))
        self._groups = dict(zip(weights_by_rate, starmap(slice, ends), strict=True))
        self._weight_decay = weight_decay

    def descend(self, loss: torch.Tensor) -> None:
        """One step down the loss, in this optimiser's weights only."""
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        for rate, group in self._groups.items():
            with torch.no_grad():
                adam(
                    self._weights[group],
                    [gradient.contiguous() for gradient in gradients[group]],
                    self._means[group],
                    self._squares[group],
                    [],
                    self._steps[group],
                    fused=True,
                    decoupled_weight_decay=True,
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.999,
                    lr=rate,
                    weight_decay=self._weight_decay,
                    eps=1e-8,
                    maximize=False,
                )
