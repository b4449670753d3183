"""Each rank has a network namespace of its own, so that to MPI it is another machine."""

import os
import shutil
import subprocess
import sys

import pytest

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
PRIVATE = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
# All of it is inside a namespace that has no way out, and ends with the job.
NETWORK = """
set -e
mount -t tmpfs none /run
ip link set lo up
ip link add switch type bridge
ip address add 10.0.0.100/24 dev switch
ip link set switch up
for n in $(seq $0); do
    ip netns add 10.0.0.$n
    ip link add port$n type veth peer name eth0 netns 10.0.0.$n
    ip link set port$n master switch up
    ip -n 10.0.0.$n address add 10.0.0.$n/24 dev eth0
    ip -n 10.0.0.$n link set eth0 up
    ip -n 10.0.0.$n link set lo up
done
exec "$@"
"""
# In the place of `ssh -x HOST COMMAND`.
LAUNCHER = '#!/bin/sh\nhost=$2\nshift 2\nexec ip netns exec "$host" sh -c "$*"\n'


@pytest.mark.parametrize("count", [2, 3, 4] if FULL else [2])
@pytest.mark.one_in(4)
def test_solvers_give_the_same_bits_across_a_network(count, tmp_path):
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    settings = {"PATH": path, "SURELOOP_THREADS": "1", "UCX_TLS": "self,tcp"}
    environment = os.environ | settings | {"HYDRA_IFACE": "switch"}
    private = [*PRIVATE, "sh", "-c", NETWORK, str(count)]
    has_tools = shutil.which("unshare") and shutil.which("ip", path=path)
    if not has_tools or subprocess.run([*private, "true"], env=environment).returncode:
        pytest.skip("needs unshare, ip and the right to make namespaces")
    (launcher := tmp_path / "launcher").write_text(LAUNCHER)
    launcher.chmod(0o755)
    hosts = ",".join(f"10.0.0.{n + 1}" for n in range(count))
    start = ["mpiexec", "-launcher", "ssh", "-launcher-exec", launcher, "-hosts", hosts]
    start += ["-genv", "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "eth0", "-n", str(count)]
    parts = ["apart", *(["poisson", "lattice_boltzmann", "cavity_flow"] if FULL else ["jacobi2d"])]
    job = [sys.executable, "-m", "mpi4py", "-m", "tests.ranks.job", str(count), *parts]
    done = subprocess.run([*private, *start, *job], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(done.stdout.splitlines()) == sorted(f"passed {part}" for part in parts * count)
