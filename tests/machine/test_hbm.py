"""The real daemon on a kernel that has HBM nodes, in a guest."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import BIN, ROOT

KNIGHTS_LANDING = "max,vendor=GenuineIntel,family=6,model=87"


@pytest.mark.parametrize(("topology", "cpu"), [("knl", KNIGHTS_LANDING), ("two-socket", "max")])
def test_kpas_are_on_the_local_hbm_node_and_spill_when_it_is_full(tmp_path, topology, cpu):
    if not shutil.which("qemu-system-x86_64") or os.uname().machine != "x86_64":
        assert "PENSTOCK_REQUIRE_VM" not in os.environ
        pytest.skip("QEMU for x86-64 is missing; scripts/run-in-vm --help lists the packages")
    libraries = subprocess.run(["ldd", BIN / "penstockd"], capture_output=True, text=True, check=True).stdout
    command = [ROOT / "scripts" / "run-in-vm", "--topology", topology, "env", f"PENSTOCK_BIN={BIN}"]
    command += [f"PYTHONPATH={ROOT / 'tests' / 'e2e'}", "PENSTOCK_TIMEOUT=180", sys.executable, "-B"]
    command += [
        ROOT / "tests" / "machine" / "in_guest.py",
        topology,
        "memkind" if "memkind" in libraries else "numa",
    ]
    environment = os.environ | {"RUN_IN_VM_HBM_MB": "64", "RUN_IN_VM_CPU": cpu}
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment, check=False)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
