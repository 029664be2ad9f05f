"""The graph of users and items, for models that pass messages along it."""

import copy

import numpy as np
import torch
from scipy import sparse
from torch import nn

from recdq.kernels.tensors import SparseMatrix
from recdq.models.kernels.gradients import sparse_product
from recdq.models.network import table


class Graph:
    """Nodes are the users and then the items. An entry is an edge of weight 1/√(d_u d_i)."""

    def __init__(self, train: sparse.csr_array, device: str) -> None:
        self.sides = list(train.shape)
        # The two ends of each entry, in the matrix's order.
        self.users = np.arange(train.shape[0], dtype=np.int32).repeat(np.diff(train.indptr))
        self.items = train.indices
        numbers = np.arange(train.nnz, dtype=np.int32)
        edges = sparse.csr_array((numbers, train.indices, train.indptr), shape=train.shape)
        self._entry_of_edge = sparse.block_array([[None, edges], [edges.T, None]], format="csr")
        self._device = device
        self._weigh(np.ones(train.nnz, np.float32))

    def reweighted(self, strengths: np.ndarray) -> "Graph":
        """An entry of strength s weighs s/√(d_u d_i), where a degree is a sum of strengths."""
        graph = copy.copy(self)
        graph._weigh(strengths)
        return graph

    def propagate(self, nodes: torch.Tensor) -> torch.Tensor:
        """Each node's weighted sum of its neighbours. The matrix is its own transpose."""
        return sparse_product(self._adjacency, nodes, transposed=self._adjacency)

    def smooth(self, nodes: torch.Tensor, layers: int) -> torch.Tensor:
        """The mean of the nodes after none, one, … `layers` propagations."""
        total = nodes
        for _ in range(layers):
            total = nodes + self.propagate(total)
        return total / (layers + 1)

    def split(self, nodes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The users' rows and the items' rows."""
        users, items = nodes.split(self.sides)
        return users, items

    def _weigh(self, strengths: np.ndarray) -> None:
        weights, pattern = strengths.astype(np.float32), self._entry_of_edge
        for ends in (self.users, self.items):
            degrees = np.maximum(np.bincount(ends, strengths), 1e-12)
            weights *= (degrees**-0.5).astype(np.float32).take(ends)
        arrays = (weights.take(pattern.data), pattern.indices, pattern.indptr)
        self._adjacency = SparseMatrix(sparse.csr_array(arrays, pattern.shape), self._device)


class GraphNetwork(nn.Module):
    """A learnt vector for each node. A subclass's `forward` gives the users' and items' vectors."""

    def __init__(self, graph: Graph, factors: int, scale: float = 0.1) -> None:
        super().__init__()
        self.graph = graph
        self.nodes = table(sum(graph.sides), factors, scale)
