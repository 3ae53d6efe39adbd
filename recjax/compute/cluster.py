"""Several machines through `jax.distributed`. Every process makes the same calls; alone, each of these does nothing."""

import contextlib
import importlib.util
import os
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import PyTree

from recjax.errors import ClusterError, InputError, require

_BYTES_PER_EXCHANGE = 2**26
_HEARTBEAT_SECONDS = 60


def join(coordinator_address: str | None, num_processes: int | None, process_id: int | None) -> None:
    """Joins the other processes. What is None is detected, as on Cloud TPU, Slurm, Open MPI and Kubernetes."""
    require(
        num_processes is None or process_id is None or 0 <= process_id < num_processes,
        f"process_id counts from 0 and must be below num_processes, which is {num_processes}.",
    )
    try:
        jax.distributed.initialize(
            coordinator_address, num_processes, process_id, _own_devices(), heartbeat_timeout_seconds=_HEARTBEAT_SECONDS
        )
    except ValueError as error:
        remedy = "Give --coordinator_address, --num_processes and --process_id"
        if "KUBERNETES_SERVICE_HOST" in os.environ and not importlib.util.find_spec("kubernetes"):
            remedy += ", or install recjax with its extra k8s, so that JAX can ask Kubernetes"
        raise InputError(f"No cluster was detected ({error}) {remedy}.") from error


def _own_devices() -> list[int] | None:
    """Under Slurm and Open MPI, JAX gives each process one GPU. An empty list leaves it all of its machine's.

    That is for a process that has its machine to itself. None is JAX's way.
    """
    tasks, machines, neighbours = (
        int(os.environ.get(name, 1)) for name in ("SLURM_NTASKS", "SLURM_STEP_NUM_NODES", "OMPI_COMM_WORLD_LOCAL_SIZE")
    )
    shares_machine = neighbours > 1 if "OMPI_COMM_WORLD_LOCAL_SIZE" in os.environ else tasks > machines
    return None if shares_machine or os.environ.get("JAX_LOCAL_DEVICE_IDS") else []


def is_first() -> bool:
    """Whether this is the process that writes models and checkpoints."""
    return jax.process_index() == 0


@contextlib.contextmanager
def exchanging() -> Iterator[None]:
    """Around work that waits for the other processes: says so plainly if one of them has gone."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if jax.process_count() > 1 and any(word in str(error).lower() for word in ("gloo", "nccl", "unavailable")):
            raise ClusterError(
                "Another process of this run has stopped. Start all of them again to go on from the checkpoint."
            ) from error
        raise


def gathered(content: bytes) -> list[bytes]:
    """Every process's `content`, in their order."""
    if jax.process_count() == 1:
        return [content]
    with exchanging():
        sizes = (
            multihost_utils.process_allgather(np.array([len(content)], np.int64).view(np.uint8)).view(np.int64).ravel()
        )
        # A power of two, so that few shapes are compiled.
        width, pieces = min(_BYTES_PER_EXCHANGE, 1 << int(sizes.max()).bit_length()), []
        for start in range(0, sizes.max(), width):
            piece = np.frombuffer(content[start : start + width].ljust(width), np.uint8)
            pieces.append(multihost_utils.process_allgather(piece))
    return [b"".join(piece[process].data for piece in pieces)[:size] for process, size in enumerate(sizes)]


def from_first(tree: PyTree) -> PyTree:
    """The first process's arrays or numbers. The others give any of the same shapes and types."""
    if jax.process_count() == 1:
        return tree

    def shared(leaf: np.ndarray) -> np.ndarray:
        return np.frombuffer(gathered(leaf.tobytes() if is_first() else b"")[0], leaf.dtype).reshape(leaf.shape)

    return jax.tree.map(lambda leaf: shared(np.asarray(leaf)), tree)
