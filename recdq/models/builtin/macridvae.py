import math
from functools import reduce
from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import nn

from recdq.models.autoencoder import Autoencoder, AutoencoderParams, sample_gaussian
from recdq.models.losses import multinomial_loss
from recdq.models.network import Dropout, linear, rows_times, table, unit_length
from recdq.models.sampling import Rows

if TYPE_CHECKING:
    from optuna import Trial


# The standard deviation of the prior of a code.
PRIOR_SPREAD = 0.075


class MacridVAEParams(AutoencoderParams):
    concepts: PositiveInt = 3
    # Cosines are divided by this. Much less would overflow the decoder's exponentials.
    temperature: Annotated[float, Field(ge=0.03)] = 0.2
    beta: NonNegativeFloat = 0.2
    hidden: PositiveInt = 64
    dropout: Dropout = 0.5
    learning_rate: PositiveFloat = 0.005
    weight_decay: NonNegativeFloat = 1.0
    patience: PositiveInt = 5


class Network(nn.Module):
    def __init__(self, items: int, params: MacridVAEParams) -> None:
        super().__init__()
        self.items = table(items, params.latent, 0.03)
        self.prototypes = table(params.concepts, params.latent, 0.1)
        self.contexts = table(items, params.hidden, 0.03)
        self.posterior = linear(params.hidden, 2 * params.latent)
        self.temperature = params.temperature

    def forward(self, rows: Rows) -> torch.Tensor:
        memberships = self.memberships()
        return self.decode(self.encode(rows, memberships)[0], memberships)

    def memberships(self) -> torch.Tensor:
        """Items by concepts."""
        cosines = unit_length(self.items) @ unit_length(self.prototypes).T
        return (cosines / self.temperature).softmax(1)

    def encode(self, rows: Rows, memberships: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Users by concepts by `latent`: the means, and the log variances over the prior's."""
        sums = rows_times(rows, (memberships[:, :, None] * self.contexts[:, None]).flatten(1))
        lengths = (rows_times(rows**2, memberships**2) + 1e-12).sqrt()
        hidden = (sums.view(*lengths.shape, -1) / lengths[:, :, None]).tanh()
        mean, log_variance = self.posterior(hidden).chunk(2, dim=2)
        return unit_length(mean), log_variance

    def decode(self, codes: torch.Tensor, memberships: torch.Tensor) -> torch.Tensor:
        codes, items = unit_length(codes) / self.temperature, unit_length(self.items)
        parts = zip(codes.unbind(1), memberships.T.contiguous(), strict=True)
        return reduce(torch.add, ((code @ items.T).exp_() * share for code, share in parts)).log()


class MacridVAE(Autoencoder[MacridVAEParams]):
    """Macro-micro disentangled variational autoencoder (Ma et al., 2019).

    Item i belongs to concept k by c_ik, the softmax of its cosines with the prototypes over τ. A
    user has a code z_k for each concept, encoded from the history weighted by c_k. Score:
    log Σ_k c_ik exp(cos(z_k, h_i) / τ) at the codes' means. Loss: multinomial at one draw of the
    codes, plus β times their KL from N(0, σ₀²I), without the means' term, which is constant at unit
    length. Memberships are the softmax itself, where the paper draws them by Gumbel-softmax.
    """

    Params = MacridVAEParams
    memory_remedy = "lower its `concepts` or `batch_size`"

    def build(self, users: int, items: int) -> nn.Module:
        return Network(items, self.params)

    def loss(self, inputs: Rows, rows: Rows, epoch: int) -> torch.Tensor:
        memberships = self.network.memberships()
        mean, log_variance = self.network.encode(inputs, memberships)
        codes = sample_gaussian(mean, log_variance + 2 * math.log(PRIOR_SPREAD))
        divergence = (log_variance.exp() - log_variance - 1).sum() / (2 * len(mean))
        misfit = multinomial_loss(self.network.decode(codes, memberships), rows)
        return misfit + self.params.beta * divergence

    def memory(self, users: int, items: int, entries: int) -> int:
        params = self.params
        concept = 16 * items * (params.hidden + min(users, params.batch_size))
        return super().memory(users, items, entries) + params.concepts * concept

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return Autoencoder.search_space(trial) | {
            "concepts": trial.suggest_int("concepts", 2, 10),
            "temperature": trial.suggest_float("temperature", 0.05, 0.3),
            "beta": trial.suggest_float("beta", 0.01, 10, log=True),
        }
