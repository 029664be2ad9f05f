"""The graph of users and items, for models that pass messages along it."""

import copy

import numpy as np
import torch
from scipy import sparse
from torch import nn

from recdq.kernels.tensors import Pattern, SparseMatrix
from recdq.models.kernels.gradients import sparse_product
from recdq.models.network import table


class Graph:
    """Nodes are the users and then the items. An entry is an edge of weight 1/√(d_u d_i)."""

    def __init__(self, train: sparse.csr_array, device: str) -> None:
        self.sides = list(train.shape)
        edges, users, nodes = SparseMatrix(train, device), train.shape[0], sum(train.shape)
        by_user = edges.pattern
        by_item, self._item_order = by_user.transposed
        # The two ends of each entry, in the matrix's order.
        self.users, self.items = by_user.rows(), by_user.columns
        starts = torch.cat([by_user.starts, by_item.starts[1:] + train.nnz])
        pattern = Pattern(starts, torch.cat([self.items + users, by_item.columns]), (nodes, nodes))
        self._adjacency = edges.with_values(self._weigh(torch.ones_like(edges.values)), pattern)

    def reweighted(self, strengths: torch.Tensor | np.ndarray) -> "Graph":
        """An entry of strength s weighs s/√(d_u d_i), where a degree is a sum of strengths."""
        graph, strengths = copy.copy(self), torch.as_tensor(strengths, device=self.users.device)
        graph._adjacency = self._adjacency.with_values(self._weigh(strengths))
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

    def _weigh(self, strengths: torch.Tensor) -> torch.Tensor:
        """The users' edges, and then the items'."""
        weights, exact = strengths.float(), strengths.double()
        for ends, nodes in zip((self.users, self.items), self.sides, strict=True):
            degrees = exact.new_zeros(nodes).index_add_(0, ends, exact).clamp_(min=1e-12)
            weights = weights * degrees.rsqrt().float().index_select(0, ends)
        return torch.cat([weights, weights.index_select(0, self._item_order)])


class GraphNetwork(nn.Module):
    """A learnt vector for each node. A subclass's `forward` gives the users' and items' vectors."""

    def __init__(self, graph: Graph, factors: int, scale: float = 0.1) -> None:
        super().__init__()
        self.graph = graph
        self.nodes = table(sum(graph.sides), factors, scale)
