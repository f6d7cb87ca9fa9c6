"""The .deb that scripts/package makes from a clone of what is committed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from harness import BIN, ROOT, TIMEOUT, Daemon, wait_for


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The clone is gone when this returns."""
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is no git checkout, so it cannot be cloned")
    if not shutil.which("apt-get"):
        pytest.skip("a .deb can be made only on Debian and its relatives")
    folder = tmp_path_factory.mktemp("package")
    clone = folder / "clone"
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), clone)
    # With the flags of the build under test, ccache has every object already.
    werror = re.search(r"PENSTOCK_WERROR:BOOL=(.*)", (BIN.parent / "CMakeCache.txt").read_text())[1]
    (clone / "build").mkdir()
    (clone / "build/penstock_0.0.1_amd64.deb").write_text("An earlier package, which must go.")
    printed = run(clone / "scripts/package", cwd=folder, env=os.environ | {"PENSTOCK_WERROR": werror})
    (made,) = (clone / "build").glob("*.deb")
    assert printed == f"{made}\n"
    assert run("git", "-C", clone, "status", "--porcelain") == ""
    kept = made.rename(folder / made.name)
    shutil.rmtree(clone)
    return kept


@pytest.fixture(scope="module")
def unpacked(package):
    run("dpkg-deb", "--raw-extract", package, package.parent / "unpacked")
    return package.parent / "unpacked"


def run_the_readmes_example(programs, daemon, output):
    readme = (ROOT / "README.md").read_text()
    script = re.search(r'penstock sql -e "(.*?)"', readme, re.DOTALL)[1]
    producer = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    command = [programs / "penstock", "sql", "--server", daemon.url, "--format", "csv", "-e", script]
    with output.open("w") as results, subprocess.Popen(command, stdout=results) as client:
        try:
            wait_for(output.read_text, "the header")
            producer = producer.replace("tcp://127.0.0.1:7462", daemon.zmq_pull)
            subprocess.run([sys.executable, "-c", producer], check=True, timeout=TIMEOUT)
            wait_for(lambda: output.read_text().count("\n") > 1, "a row")
        finally:
            client.terminate()
    assert output.read_text().splitlines()[1] == "2024-01-31 09:00:00.000,7,2.0"


def test_the_unpacked_programs_run_the_readmes_example(unpacked, tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "BIN", unpacked / "usr/bin")
    daemon = Daemon(tmp_path, ["--config", unpacked / "etc/penstock/penstock.toml"])
    try:
        run_the_readmes_example(unpacked / "usr/bin", daemon, tmp_path / "results")
    finally:
        daemon.stop()


def files_of(packages):
    """The names of the files of the installed packages that are, or provide, one of these."""
    lines = run(
        "dpkg-query", "--show", "--showformat=${binary:Package} ${Package} ${Provides}\n"
    ).splitlines()
    owners = [line.split()[0] for line in lines if packages & set(re.split("[ ,]", line))]
    return {os.path.basename(path) for path in run("dpkg-query", "--listfiles", *owners).splitlines()}


def test_it_depends_on_every_library_that_the_stripped_programs_link(package, unpacked):
    depends = {entry.split()[0] for entry in run("dpkg-deb", "--field", package, "Depends").split(",")}
    assert "tzdata" in depends
    assert not [name for name in depends if name.endswith("-dev")]
    supplied = files_of(depends)
    for program in ("penstock", "penstockd"):
        elf = run("readelf", "--dynamic", "--section-headers", unpacked / "usr/bin" / program)
        needed = set(re.findall(r"Shared library: \[(.*)\]", elf))
        assert "libzmq.so.5" in needed
        assert needed <= supplied
        assert not re.search(r"RPATH|RUNPATH|\.symtab", elf)


@pytest.mark.parametrize("library", ["libprotobuf", "libantlr4-runtime"])
def test_it_carries_the_notices_of_the_libraries_that_are_linked_statically(unpacked, library):
    notice = (unpacked / f"usr/share/doc/penstock/copyright.{library}").read_text()
    assert notice == Path(f"/usr/share/doc/{library}-dev/copyright").read_text()


def test_the_control_data_describes_the_contents(package, unpacked):
    version = run(unpacked / "usr/bin/penstockd", "--version").split()[1]
    architecture = run("dpkg", "--print-architecture").strip()
    assert package.name == f"penstock_{version}_{architecture}.deb"
    assert run("dpkg-deb", "--show", package).split() == ["penstock", version]
    assert (unpacked / "DEBIAN/conffiles").read_text() == "/etc/penstock/penstock.toml\n"
    run("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=unpacked)
    entries = [line.split() for line in run("dpkg-deb", "--contents", package).splitlines()]
    assert {entry[1] for entry in entries} == {"root/root"}
    assert {entry[0] for entry in entries} == {"drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"}
    assert {"./usr/share/man/man8/penstockd.8.gz", "./usr/lib/systemd/system/penstock.service"} <= {
        entry[5] for entry in entries
    }


@pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("systemd-sysusers"), reason="it needs root and systemd-sysusers"
)
def test_an_upgrade_keeps_the_administrators_choices_and_a_purge_keeps_the_data(package, tmp_path):
    def dpkg(*arguments):
        options = [
            f"--root={tmp_path}",
            f"--log={tmp_path}/log",
            "--force-script-chrootless",
            "--force-depends",
        ]
        return run("dpkg", *options, *arguments, stderr=subprocess.STDOUT)

    settings = tmp_path / "etc/penstock/penstock.toml"
    enabled = tmp_path / "etc/systemd/system/multi-user.target.wants/penstock.service"
    data = tmp_path / "var/lib/penstock/files/results.csv"
    (tmp_path / "var/lib/dpkg").mkdir(parents=True)
    dpkg("--install", package)
    assert re.search(r"(?m)^penstock:.*nologin$", (tmp_path / "etc/passwd").read_text())
    assert enabled.is_symlink()

    data.parent.mkdir(parents=True)
    data.write_text("1\n")
    settings.write_text("engine.threads = 3\n")
    enabled.unlink()
    dpkg("--install", package)
    assert not enabled.is_symlink()

    dpkg("--remove", "penstock")
    assert not (tmp_path / "usr/bin/penstockd").exists()
    assert settings.read_text() == "engine.threads = 3\n"

    assert "keeping the data in /var/lib/penstock" in dpkg("--purge", "penstock")
    assert not settings.exists()
    assert data.read_text() == "1\n"
