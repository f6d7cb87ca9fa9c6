"""Runs clang-tidy on the project's own sources, skipping those that have passed as they now are.

A pass is remembered under a hash of all that decides it: the file, the project's headers that it
includes, its flags, the checks and the tool's version. System headers are taken not to change.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Clang blames us for a deprecated function that GCC 12's own std::stable_sort calls.
FLAGS = ["-Werror", "-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
TIDY = ["clang-tidy-19", "--quiet", *(f"--extra-arg={flag}" for flag in FLAGS)]
INCLUDE = re.compile(rb'^\s*#\s*include "([^"]+)"', re.MULTILINE)


@cache
def contents(path: Path) -> bytes:
    return path.read_bytes()


def with_includes(source: Path) -> list[Path]:
    found = [source]
    for path in found:
        names = [name.decode() for name in INCLUDE.findall(contents(path))]
        headers = ((folder / name).resolve() for name in names for folder in (ROOT, path.parent))
        found.extend(header for header in headers if header.is_file() and header not in found)
    return found


def fingerprint(source: Path, commands: list[str], setup: bytes) -> str:
    digest = hashlib.sha256(setup)
    for command in commands:
        digest.update(command.replace(str(ROOT), "").replace(" -Werror", "").encode())
    # The parser's headers are generated from the grammar.
    grammars = sorted(source.parent.glob("*.g4"))
    for path in with_includes(source) + grammars:
        digest.update(hashlib.sha256(contents(path)).digest())
    return digest.hexdigest()


def passes(source: Path, build: Path, stamp: Path) -> bool:
    done = subprocess.run([*TIDY, "-p", str(build), str(source)], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout, done.stderr, sep="", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    arguments = parser.parse_args()
    build: Path = arguments.build.resolve()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    commands: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if not Path(entry["file"]).is_relative_to(build):
            commands.setdefault(Path(entry["file"]), []).append(entry["command"])
    setup = subprocess.check_output([TIDY[0], "--version"]) + contents(ROOT / ".clang-tidy")
    stamps = {
        source: arguments.cache / fingerprint(source, flags, setup) for source, flags in commands.items()
    }
    changed = [source for source, stamp in stamps.items() if not stamp.exists()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(lambda source: passes(source, build, stamps[source]), changed)).count(False)
    print(f"clang-tidy: checked {len(changed)} of {len(stamps)} files, {failed} with findings")
    return 1 if failed or not stamps else 0


if __name__ == "__main__":
    sys.exit(main())
