"""What a command sets in JAX, and which GPUs a process of a cluster gets."""

import os
import subprocess
import sys

import pytest

from recjax.compute import process
from tests.compute.test_devices import free_address

SLURM = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_PROCID": "0", "SLURM_LOCALID": "1"}


def printed(program, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "XLA_PYTHON"))} | variables
    return subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("trains", "alone", "expected"), [(False, True, "false True"), (True, False, "None False")])
def test_a_light_command_reserves_no_gpu_and_a_cluster_keeps_no_programs(tmp_path, trains, alone, expected):
    program = f"""
from recjax.compute import process
process.configure({trains}, {alone})
import jax, os
print(os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE"), bool(jax.config.jax_compilation_cache_dir))
"""
    assert printed(program, RECJAX_CACHE=str(tmp_path)).strip() == expected


def test_the_programs_used_longest_ago_make_room(tmp_path):
    (tmp_path / "autotuning").mkdir()
    for name, read, written in (("old", 2, 2), ("autotuning/older", 1, 1), ("read lately", 9, 0), ("new", 5, 5)):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (read, written))
    process._trim(tmp_path, 250)
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"read lately", "new"}


@pytest.mark.parametrize(("machines", "visible"), [("2", "all"), ("1", "1")])
def test_under_slurm_a_process_alone_on_its_machine_has_all_its_gpus(machines, visible):
    program = f"""
import jax
from recjax.compute import cluster
cluster.join("{free_address()}", 1, 0)
print(jax.config.values["jax_cuda_visible_devices"])
"""
    assert printed(program, **SLURM, SLURM_NTASKS="2", SLURM_STEP_NUM_NODES=machines).strip() == visible
