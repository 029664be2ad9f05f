"""A simulated CUDA card for machines that have none.

Tensors on it compute with the CPU's kernels, under the rules that CUDA enforces. It finds mixed
devices, needless copies and memory that an estimate left out. It knows nothing of CUDA's own
kernels, their speed or their workspace.
"""

import weakref
from contextlib import contextmanager

import pytest
import safetensors.torch
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
# Every build of PyTorch has this device, and autograd accepts it. Its tensors have no data.
PLACE, HOST = torch.device("meta"), torch.device("cpu")
TAKE_HOST_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
FLOATS_ONLY = {aten.mm, aten.addmm, aten.bmm, aten.mv, aten.dot}
FROM_PYTHON_DATA = (torch.tensor, torch.as_tensor, torch.asarray)


class CardTensor(torch.Tensor):
    """Stands on `PLACE`, and keeps its numbers in `held`."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda, is_meta = True, False

    def __new__(cls, held):
        dense = held.layout == torch.strided
        layout = (held.stride(), held.storage_offset()) if dense else ()
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, *layout, dtype=held.dtype, device=PLACE
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise RuntimeError("A simulated card's tensor was used after its test, or in a thread.")

    def __repr__(self):
        return f"CardTensor{tuple(self.shape)}"

    def __deepcopy__(self, memo):
        return torch.nn.Parameter(self.detach().clone(), self.requires_grad)

    def numpy(self, **options):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def tolist(self):
        return self.cpu().tolist()


def _each(value, change):
    """Changes the tensors in an operator's arguments or results."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)([_each(part, change) for part in value])
    return value


def _arrays(tensor):
    if tensor.layout == torch.strided:
        return [tensor]
    return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]


class Card(TorchDispatchMode):
    """Runs every operator that touches the card, and counts its bytes."""

    def __init__(self):
        super().__init__()
        self.size, self.used, self.peak, self.copied = 80 * 10**9, 0, 0, 0
        self.reported_size = None  # where another process takes memory after it was asked for
        self.lacks = lambda operator: False  # whether the build has no kernel for it
        self._storages = set()

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # which would import the compiler, only to turn it off

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, tensors = dict(kwargs or {}), []
        _each([args, *kwargs.values()], tensors.append)
        target = kwargs.get("device")
        if target != PLACE and not any(isinstance(t, CardTensor) for t in tensors):
            return operator(*args, **kwargs)
        self._enforce(operator.overloadpacket, args, kwargs, tensors)
        given = {}

        def unwrap(tensor):
            held = getattr(tensor, "held", tensor)
            given[id(held)] = tensor
            return held

        kwargs = {name: _each(value, unwrap) for name, value in kwargs.items()}
        result = operator(*_each(args, unwrap), **kwargs | ({"device": HOST} if target else {}))
        if target == HOST:
            return result
        if operator._schema.is_mutable:
            return _each(result, lambda held: given[id(held)])
        return _each(result, self._place)

    def _enforce(self, kind, args, kwargs, tensors):
        if kind in (aten.copy_, aten._to_copy):
            source = args[-1] if kind is aten._to_copy else args[1]
            target = args[0].device if kind is aten.copy_ else kwargs.get("device", source.device)
            self.copied += source.nbytes * (target != source.device)
            return
        if kind in TAKE_HOST_INDICES and isinstance(args[0], CardTensor):
            tensors = args[2:3]
        if any(t.dim() and not isinstance(t, CardTensor) for t in tensors):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {kind}")
        if kind in FLOATS_ONLY and not tensors[0].is_floating_point():
            raise RuntimeError(f"{kind} is not implemented for {tensors[0].dtype}")
        if kwargs.get("generator"):
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        if self.lacks(kind):
            raise torch.AcceleratorError(
                "CUDA error: no kernel image is available for execution on the device\n"
                "For debugging consider passing CUDA_LAUNCH_BLOCKING=1"
            )

    def _place(self, held):
        if held.layout != torch.strided:  # cuSPARSE wants each row sorted
            torch._validate_sparse_csr_tensor_args(*_arrays(held), held.shape)
        for storage in (array.untyped_storage() for array in _arrays(held)):
            key, size = storage._cdata, storage.nbytes()
            if key in self._storages:
                continue
            if self.used + size > self.size:
                raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size} bytes.")
            self._storages.add(key)
            weakref.finalize(storage, self._release, key, size)
            self.used += size
            self.peak = max(self.peak, self.used)
        return CardTensor(held)

    def _release(self, key, size):
        self._storages.remove(key)
        self.used -= size

    def free_and_total(self):
        size = self.size if self.reported_size is None else self.reported_size
        return size - self.used, size


def _renamed(value):
    return PLACE if isinstance(value, str | torch.device) and "cuda" in str(value) else value


class _Renaming(TorchFunctionMode):
    """Sends to `PLACE` whatever is meant for `cuda`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = {name: _renamed(value) for name, value in (kwargs or {}).items()}
        if function in (torch.Tensor.to, torch._C._nn._parse_to):
            args = [_renamed(value) for value in args]
        if function is torch.Tensor.__setitem__ and isinstance(args[2], int | float):
            args = *args[:2], torch.tensor(args[2], dtype=args[0].dtype).to(args[0].device)
        from_python = function in FROM_PYTHON_DATA and not torch.is_tensor(args[0])
        if from_python and str(kwargs.get("device")) == "meta":  # PyTorch would drop the data
            return function(*args, **kwargs | {"device": HOST}).to(PLACE)
        return function(*args, **kwargs)


@contextmanager
def simulated_card():
    """Inside, and in this thread, `cuda` means a new simulated card."""
    card, fork_rng, load_file = Card(), torch.random.fork_rng, safetensors.torch.load_file
    answers = {
        "is_available": lambda: True,
        "current_device": lambda: 0,
        "manual_seed": lambda seed: None,  # it draws from the CPU's generator
        "synchronize": lambda: None,
        "mem_get_info": card.free_and_total,
        "memory_reserved": lambda: card.used,
        "memory_allocated": lambda: card.used,
        "max_memory_allocated": lambda: card.peak,
        "reset_peak_memory_stats": lambda: setattr(card, "peak", card.used),
    }

    def load(file, device):
        return {name: tensor.to(device) for name, tensor in load_file(file).items()}

    with pytest.MonkeyPatch.context() as patch, _Renaming(), card:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, answer)
        patch.setattr(torch.random, "fork_rng", lambda devices: fork_rng([]))
        patch.setattr(safetensors.torch, "load_file", load)
        yield card
