"""The graph of users and items, for models that pass messages along it."""

import numpy as np
import torch
from scipy import sparse

from recdq.models.kernels.gradients import sparse_product
from recdq.models.kernels.products import SparseMatrix


class Graph:
    """Nodes are the users and then the items. An entry is an edge of weight 1/√(d_u d_i)."""

    def __init__(self, train: sparse.csr_array, device: str) -> None:
        self.sides = list(train.shape)
        lengths = np.diff(train.indptr)
        popularity = np.bincount(train.indices, minlength=train.shape[1])
        weights = (lengths.repeat(lengths) * popularity[train.indices]) ** -0.5
        edges = sparse.csr_array(
            (weights.astype(np.float32), train.indices, train.indptr), shape=train.shape
        )
        adjacency = sparse.block_array([[None, edges], [edges.T, None]], format="csr")
        self._adjacency = SparseMatrix(adjacency, device)

    def propagate(self, nodes: torch.Tensor) -> torch.Tensor:
        """Each node's weighted sum of its neighbours. The matrix is its own transpose."""
        return sparse_product(self._adjacency, nodes, transposed=self._adjacency)

    def split(self, nodes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The users' rows and the items' rows."""
        users, items = nodes.split(self.sides)
        return users, items
