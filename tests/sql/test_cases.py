"""Runs the cases in cases/*.txt through `penstock run`. README.md has their format."""

import re
from pathlib import Path

import pytest
from harness import penstock


def read_cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.txt")):
        files, setup = {}, ""
        blocks = re.findall(r"^== (\w+) *(.*)\n((?:(?!== ).*\n)*)", path.read_text(), re.MULTILINE)
        for kind, title, body in blocks:
            body = body.rstrip("\n") + "\n"
            if kind == "file":
                files = files | {title: body}
            elif kind == "setup":
                setup = body
            else:
                sql, expected = body.split("--\n", 1)
                yield pytest.param(kind, files, setup + sql, expected, id=f"{path.stem}: {title}")


@pytest.mark.parametrize(("kind", "files", "script", "expected"), list(read_cases()))
def test_case(tmp_path, kind, files, script, expected):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    options = ["--format", "table" if kind == "plan" else "csv", "--set", "memory.limit=256MiB"]
    done = penstock("run", *options, "-", stdin=script, cwd=tmp_path)
    assert done.returncode == (1 if kind == "error" else 0), done.stderr
    if kind == "rows":
        assert sorted(done.stdout.splitlines()[1:]) == sorted(filter(None, expected.splitlines()))
    elif kind == "plan":
        assert done.stdout == expected
    else:
        assert kind in ("error", "notice")
        for line in expected.splitlines():
            assert line in done.stderr
