import torch
from torch import nn

from recdq.models.autoencoder import Autoencoder, AutoencoderParams
from recdq.models.losses import multinomial_loss
from recdq.models.network import SparseLinear, perceptron
from recdq.models.sampling import Rows


class MultiDAE(Autoencoder[AutoencoderParams]):
    """Denoising autoencoder with a multinomial likelihood (Liang et al., 2018).

    Score: the logits of an items → hidden → latent → hidden → items network with tanh between its
    layers, given the history at unit length. Loss: −Σ log softmax(logits) over the user's items,
    with dropout on the input. Weight decay is decoupled from the loss, unlike the paper's.
    """

    Params = AutoencoderParams

    def build(self, users: int, items: int) -> nn.Module:
        hidden, latent = self.params.hidden, self.params.latent
        return nn.Sequential(
            SparseLinear(items, hidden), *perceptron([hidden, latent, hidden, items], nn.Tanh)
        )

    def loss(self, inputs: Rows, rows: Rows, epoch: int) -> torch.Tensor:
        return multinomial_loss(self.network(inputs), rows)
