from typing import TYPE_CHECKING, Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import nn

from recdq.models.autoencoder import Autoencoder, AutoencoderParams, sample_gaussian
from recdq.models.losses import multinomial_loss
from recdq.models.network import SparseLinear, linear
from recdq.models.sampling import Rows

if TYPE_CHECKING:
    from optuna import Trial

# At a variance of one, noise drowns the first epochs' signal.
FIRST_LOG_VARIANCE = -4.0


class MultiVAEParams(AutoencoderParams):
    # The weight of the KL term, reached after `anneal_epochs`.
    beta: NonNegativeFloat = 0.2
    anneal_epochs: PositiveInt = 50


class Network(nn.Module):
    def __init__(self, items: int, hidden: int, latent: int) -> None:
        super().__init__()
        posterior = linear(hidden, 2 * latent)
        nn.init.constant_(posterior.bias[latent:], FIRST_LOG_VARIANCE)
        self.encoder = nn.Sequential(SparseLinear(items, hidden), nn.Tanh(), posterior)
        self.decoder = nn.Sequential(linear(latent, hidden), nn.Tanh(), linear(hidden, items))

    def forward(self, rows: Rows) -> torch.Tensor:
        mean, _ = self.encoder(rows).chunk(2, dim=1)
        return self.decoder(mean)


class MultiVAE(Autoencoder[MultiVAEParams]):
    """Variational autoencoder with a multinomial likelihood (Liang et al., 2018).

    Score: the decoder's logits at the mean of q(z | history). Loss: −Σ log softmax(logits) over the
    user's items at one draw of z, plus β · KL(q ‖ N(0, I)), with dropout on the input. β rises by
    the epoch and not by the step, so that one schedule suits logs of every size.
    """

    Params = MultiVAEParams

    def build(self, users: int, items: int) -> nn.Module:
        return Network(items, self.params.hidden, self.params.latent)

    def loss(self, inputs: Rows, rows: Rows, epoch: int) -> torch.Tensor:
        mean, log_variance = self.network.encoder(inputs).chunk(2, dim=1)
        logits = self.network.decoder(sample_gaussian(mean, log_variance))
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
        beta = self.params.beta * min(1, epoch / self.params.anneal_epochs)
        return multinomial_loss(logits, rows) + beta * divergence

    @staticmethod
    def search_space(trial: "Trial") -> dict[str, Any]:
        return Autoencoder.search_space(trial) | {"beta": trial.suggest_float("beta", 0, 1)}
