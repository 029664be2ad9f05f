"""Whether work runs on the GPU or the CPU, and the move to the CPU when the GPU fails."""

import logging
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from recdq.errors import InputError, RecdqError

logger = logging.getLogger(__name__)
Result = TypeVar("Result")
DEVICE_FILES = Path("/dev")
NO_GPU = "PyTorch sees no GPU"


class GpuFullError(RecdqError):
    """Work would need more memory than the GPU has free. It says how much of each."""


class Placement:
    """Where one piece of work runs. Under `auto` it leaves a GPU that fails for the CPU.

    `gpu_problem` says why the machine's GPU is not in use, unless the setting is `cpu`.
    """

    def __init__(self, setting: str, work: str) -> None:
        self._setting, self._work = setting, work
        self.device = "cuda" if setting == "auto" else setting
        self.gpu_problem: str | None = None
        if self.device != "cuda":
            return
        if _sees_gpu():
            self.run(_try_out)
        elif setting == "cuda":
            raise InputError(
                f"--device cuda was given but {NO_GPU}; use --device auto or cpu, "
                "or install a CUDA build of PyTorch on a machine with a GPU."
            )
        elif _was_given_a_card():
            self._leave_gpu(f"{NO_GPU}, though the machine has one; check its build and the driver")
        else:
            self.device = "cpu"

    def run(self, work: Callable[[str], Result]) -> Result:
        """`work` takes the device, and starts again from nothing if it is called twice."""
        if self.device == "cuda":
            try:
                return work(self.device)
            except (RuntimeError, GpuFullError) as error:  # all of CUDA's are RuntimeErrors
                if self.device != "cuda":  # an inner `run` has moved it, so the CPU failed
                    raise
                logger.debug("Where the GPU failed:", exc_info=True)
                self._leave_gpu(_describe(error))
            sys.modules["torch"].cuda.empty_cache()
        return work(self.device)

    def fields(self) -> dict[str, Any]:
        """For a summary."""
        return {"device": self.device, "gpu_problem": self.gpu_problem}

    def _leave_gpu(self, problem: str) -> None:
        if self._setting == "cuda":
            raise RecdqError(
                f"{self._work} cannot run on the GPU. {problem}; pass --device auto or cpu."
            )
        self.device, self.gpu_problem = "cpu", f"{problem}."
        logger.warning("%s runs on the CPU. %s", self._work, self.gpu_problem)


def require_gpu_memory(needed: int, work: str) -> None:
    import torch

    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    if needed > (free := torch.cuda.mem_get_info()[0] + cached):
        raise GpuFullError(
            f"{work} needs about {needed / 1e9:,.1f} GB on the GPU, "
            f"and {free / 1e9:,.1f} GB is free"
        )


def _describe(error: Exception) -> str:
    if isinstance(error, GpuFullError):
        return str(error)
    # CUDA's messages go on with advice on debugging.
    first_sentence = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
    return f"The GPU failed with {type(error).__name__}: {first_sentence}"


def _sees_gpu() -> bool:
    if "torch" not in sys.modules and version("torch").endswith("+cpu"):
        return False  # known without the second that importing takes
    import torch

    return torch.cuda.is_available()


def _was_given_a_card() -> bool:
    """A container has NVIDIA's device files only if it asked for a GPU."""
    return any(DEVICE_FILES.glob("nvidia[0-9]*"))


def _try_out(device: str) -> None:
    """PyTorch also sees a card that is full, or that its build has no kernels for."""
    import torch

    ones = torch.ones(2, 2, device=device)
    (ones @ ones).sum().item()
