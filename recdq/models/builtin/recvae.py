import copy
import math
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from scipy import sparse
from torch import nn
from torch.nn import functional

from recdq.models.autoencoder import Autoencoder, AutoencoderParams, at_unit_length, sample_gaussian
from recdq.models.losses import multinomial_loss
from recdq.models.network import Dropout, SparseLinear, linear, optimiser_for
from recdq.models.sampling import Rows

if TYPE_CHECKING:
    from optuna import Trial

# The prior's parts: the standard normal, the previous posterior, and a very wide normal.
PRIOR_SHARES = (0.15, 0.75, 0.1)
WIDE_LOG_VARIANCE = 10.0
NORM_EPSILON = 0.1


class RecVAEParams(AutoencoderParams):
    layers: PositiveInt = 3
    # A user's KL term has the weight gamma times their number of items.
    gamma: NonNegativeFloat = 0.015
    # Passes that train the encoder for each pass that trains the decoder.
    encoder_passes: PositiveInt = 2
    latent: PositiveInt = 128
    dropout: Dropout = 0.5
    validate_every: PositiveInt = 1


class Encoder(nn.Module):
    """Densely connected: every layer's output is added to the input of all later activations."""

    def __init__(self, items: int, params: RecVAEParams) -> None:
        super().__init__()
        hidden = params.hidden
        self.first = SparseLinear(items, hidden)
        self.later = nn.ModuleList(linear(hidden, hidden) for _ in range(params.layers - 1))
        self.norms = nn.ModuleList(nn.LayerNorm(hidden, NORM_EPSILON) for _ in range(params.layers))
        self.last = linear(hidden, 2 * params.latent)

    def forward(self, rows: Rows) -> tuple[torch.Tensor, ...]:
        first_norm, *later_norms = self.norms
        output = earlier = first_norm(functional.silu(self.first(rows)))
        for layer, norm in zip(self.later, later_norms, strict=True):
            output = norm(functional.silu(layer(output) + earlier))
            earlier = earlier + output
        return self.last(output).chunk(2, dim=1)


class Network(nn.Module):
    def __init__(self, items: int, params: RecVAEParams) -> None:
        super().__init__()
        self.encoder = Encoder(items, params)
        self.decoder = linear(params.latent, items)

    def forward(self, rows: Rows) -> torch.Tensor:
        return self.decoder(self.encoder(rows)[0])


class RecVAE(Autoencoder[RecVAEParams]):
    """Variational autoencoder with a composite prior (Shenbin et al., 2020).

    Score: a linear decoder's logits at the mean of q(z | history). Loss: the multinomial loss plus
    γ|u| · (log q(z) − log p(z)) at one draw of z, where p mixes, in each dimension, two fixed
    normals with the posterior of the previous epoch's encoder. An epoch trains the encoder on
    corrupted rows, then the decoder on whole ones. The default network is smaller than the paper's.
    """

    Params = RecVAEParams

    def build(self, users: int, items: int) -> nn.Module:
        return Network(items, self.params)

    def epochs(self, train: sparse.csr_array, rng: np.random.Generator) -> Iterator[None]:
        encoder, decoder = self.network.encoder, self.network.decoder
        for_encoder, for_decoder = (
            optimiser_for(part, self.params, train.shape[0]) for part in (encoder, decoder)
        )
        self.previous_encoder = copy.deepcopy(encoder).requires_grad_(False)
        for epoch in count(1):
            for _ in range(self.params.encoder_passes):
                self.sweep(train, rng, for_encoder, self.params.dropout, epoch)
            self.previous_encoder.load_state_dict(encoder.state_dict())
            encoder.requires_grad_(False)
            self.sweep(train, rng, for_decoder, 0.0, epoch)
            encoder.requires_grad_(True)
            yield

    def loss(self, inputs: Rows, rows: Rows, epoch: int) -> torch.Tensor:
        mean, log_variance = self.network.encoder(inputs)
        code = sample_gaussian(mean, log_variance)
        misfit = multinomial_loss(self.network.decoder(code), rows)
        if not mean.requires_grad:  # the decoder has no part in the KL term
            return misfit
        log_ratio = _log_normal(code, mean, log_variance) - self._log_prior(code, rows)
        lengths = torch.as_tensor(rows.sum(1), dtype=code.dtype, device=code.device)
        return misfit + self.params.gamma * (lengths * log_ratio.sum(1)).mean()

    def _log_prior(self, code: torch.Tensor, rows: Rows) -> torch.Tensor:
        zero = code.new_zeros(())
        parts = (
            (zero, zero),
            self.previous_encoder(at_unit_length(rows)),
            (zero, zero + WIDE_LOG_VARIANCE),
        )
        densities = [
            _log_normal(code, *part) + math.log(share)
            for part, share in zip(parts, PRIOR_SHARES, strict=True)
        ]
        return torch.stack(densities).logsumexp(0)

    def memory(self, users: int, items: int, entries: int) -> int:
        hidden = self.params.hidden
        layer = 36 * hidden**2 + 40 * hidden * self.params.batch_size
        return super().memory(users, items, entries) + self.params.layers * layer

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        gamma = trial.suggest_float("gamma", 1e-3, 5e-2, log=True)
        return Autoencoder.search_space(trial) | {"gamma": gamma}


def _log_normal(
    value: torch.Tensor, mean: torch.Tensor, log_variance: torch.Tensor
) -> torch.Tensor:
    """Without the constant, which cancels in the loss."""
    return -0.5 * (log_variance + (value - mean) ** 2 * (-log_variance).exp())
