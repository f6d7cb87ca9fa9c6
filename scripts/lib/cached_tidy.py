"""Runs clang-tidy on the project's own sources, skipping those that have passed as they now are.

A pass is remembered under a hash of all that decides it: the file, the project's headers that it
includes, its flags, the checks and the tool's version. System headers are taken not to change.

Most of the time goes on system headers, so the files of a target are first checked in batches, pasted
into one. Only those of a batch that fails are checked alone, which gives findings their true places.
A batch hides a missing include, so its files are also parsed alone, but not when many have changed:
parsing the whole project that way takes longer than all the checks.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Clang blames us for a deprecated function that GCC 12's own std::stable_sort calls.
FLAGS = ["-Werror", "-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
TIDY = ["clang-tidy-19", "--quiet", *(f"--extra-arg={flag}" for flag in FLAGS)]
BATCH_SIZE = 16
MOST_PARSED_ALONE = 60
INCLUDE = re.compile(rb'^\s*#\s*include "([^"]+)"', re.MULTILINE)
ANY_INCLUDE = re.compile(rb"^#include (\S+)", re.MULTILINE)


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


def passes(source: Path, build: Path) -> bool:
    done = subprocess.run([*TIDY, "-p", str(build), str(source)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, done.stderr, sep="", flush=True)
    return done.returncode == 0


def includes_twice(source: Path) -> bool:
    names = ANY_INCLUDE.findall(contents(source))
    return len(set(names)) != len(names)


def parses_alone(source: Path, flags: list[str]) -> bool:
    command = ["c++", "-fsyntax-only", *flags, str(source)]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def pass_together(sources: list[Path], flags: list[str]) -> bool:
    # The check for that would blame one file for the includes of another.
    if any(map(includes_twice, sources)):
        return False
    with tempfile.NamedTemporaryFile(suffix=".cc") as pasted:
        pasted.write(b"".join(map(contents, sources)))
        pasted.flush()
        flags = [*flags, *sorted({f"-iquote{source.parent}" for source in sources})]
        command = [
            *TIDY,
            f"--config-file={ROOT / '.clang-tidy'}",
            pasted.name,
            "--checks=-readability-duplicate-include",
            "--",
            *flags,
        ]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0


def batches(sources: list[Path], commands: dict[Path, list[str]]) -> list[tuple[list[Path], list[str]]]:
    """Files with their flags, the largest batches first. A file that is compiled twice is alone."""
    alike: dict[tuple[str, ...], list[Path]] = {}
    for source in sources:
        _compiler, *flags, _o, output, _c, _source = shlex.split(commands[source][0])
        target = output.partition(".dir/")[0] if len(commands[source]) == 1 else str(source)
        alike.setdefault((target, *flags), []).append(source)
    found = []
    for (_target, *flags), files in alike.items():
        count = -(-len(files) // BATCH_SIZE)
        found += [
            (files[len(files) * i // count : len(files) * (i + 1) // count], flags) for i in range(count)
        ]
    return sorted(found, key=lambda batch: -sum(len(contents(source)) for source in batch[0]))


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
    is_cold = len(changed) > MOST_PARSED_ALONE

    def check(batch: tuple[list[Path], list[str]]) -> int:
        sources, flags = batch
        together = len(sources) > 1 and pass_together(sources, flags)
        passed = [
            source
            for source in sources
            if (together and (is_cold or parses_alone(source, flags))) or passes(source, build)
        ]
        for source in passed:
            stamps[source].touch()
        return len(sources) - len(passed)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = sum(pool.map(check, batches(changed, commands)))
    print(f"clang-tidy: checked {len(changed)} of {len(stamps)} files, {failed} with findings")
    return 1 if failed or not stamps else 0


if __name__ == "__main__":
    sys.exit(main())
