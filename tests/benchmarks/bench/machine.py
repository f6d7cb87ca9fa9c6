"""What the figures were measured on."""

import importlib.metadata
import os
import platform
import re
import subprocess
from pathlib import Path

from bench import ROOT
from bench.timing import run_program


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "penstock"


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def hardware() -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = cpu.get("flags", "").split()
    traits = {"avx2": "AVX2", "avx512f": "AVX-512", "hypervisor": "virtual"}
    parts = [f"{len(os.sched_getaffinity(0))} CPUs of {cpu.get('model name', platform.machine())}"]
    if "cpu MHz" in cpu:
        parts.append(f"{float(cpu['cpu MHz']) / 1000:.1f} GHz")
    parts += [name for flag, name in traits.items() if flag in flags]
    return ", ".join([*parts, f"{memory_bytes() / 2**30:.0f} GiB", f"Linux {platform.release()}"])


def penstock_version(program: Path) -> str:
    version = run_program([program, "--version"]).stdout.strip()
    if not program.is_relative_to(ROOT) or not (ROOT / ".git").exists():
        return version
    describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    commit = subprocess.run(describe, capture_output=True, text=True, check=False).stdout.strip()
    return f"{version} at {commit}" if commit else version


def package_version(name: str) -> str:
    return f"{name} {importlib.metadata.version(name)}"
