"""What `cmake --install` leaves in a prefix."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib

import pytest
from harness import BIN, ROOT, TIMEOUT, Daemon

UNIT = "lib/systemd/system/penstock.service"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def install(prefix, **options):
    # A component at a time leaves alone the manifest of any real installation.
    for component in ("programs", "producer"):
        run("cmake", "--install", BIN.parent, "--prefix", prefix, "--component", component, **options)


def command_of(unit):
    return shlex.split(re.search(r"(?m)^ExecStart=(.*)", unit.read_text())[1])


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "a prefix"
    install(folder.name, cwd=folder.parent)
    return folder


def page(prefix, name):
    """As a reader sees it. Any warning from groff fails."""
    source = prefix / "share/man" / f"man{name[-1]}" / name
    return run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", source)


def flags(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def test_everything_is_there(prefix):
    for path in (
        "include/penstock/producer.h",
        "lib/sysusers.d/penstock.conf",
        "share/doc/penstock/README.md",
        "share/doc/penstock/docs/install.md",
        "share/doc/penstock/docs/../conf/penstock.toml",
    ):
        assert (prefix / path).is_file()
    samples = [path for path in (ROOT / "conf").glob("*/**/*") if path.is_file()]
    assert samples
    for sample in samples:
        installed = prefix / "share/penstock" / sample.relative_to(ROOT / "conf")
        assert installed.read_bytes() == sample.read_bytes()


def test_pip_installs_the_python_package_from_the_prefix(prefix, tmp_path):
    source = prefix / "share/penstock/python"
    assert not list(source.rglob("__pycache__"))
    offline = ["--quiet", "--no-index", "--no-build-isolation", "--no-cache-dir", "--target", tmp_path]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, source], check=True, timeout=4 * TIMEOUT
    )
    version = run(
        sys.executable, "-c", "import penstock; print('penstock', penstock.__version__)", cwd=tmp_path
    )
    assert version == run(prefix / "bin/penstock", "--version")
    assert (tmp_path / "penstock/py.typed").exists()


@pytest.mark.parametrize("program", ["penstock", "penstockd"])
def test_a_program_knows_nothing_of_the_checkout(prefix, program):
    assert run(prefix / "bin" / program, "--version").startswith(f"{program} ")
    names_the_checkout = re.search(
        rb"[\0:]" + re.escape(bytes(ROOT)) + b"/", (prefix / "bin" / program).read_bytes()
    )
    assert not names_the_checkout


@pytest.mark.parametrize(
    ("shell", "files"),
    [
        ("bash", ["bash-completion/completions/penstock", "bash-completion/completions/penstockd"]),
        ("zsh", ["zsh/site-functions/_penstock"]),
        ("fish", ["fish/vendor_completions.d/penstock.fish", "fish/vendor_completions.d/penstockd.fish"]),
    ],
)
def test_completion_is_where_the_shell_looks(prefix, shell, files):
    for file in files:
        assert (prefix / "share" / file).read_text() == run(BIN / "penstock", "completion", shell)


def test_the_unit_runs_the_installed_daemon_with_the_installed_settings(prefix):
    settings = prefix / "etc/penstock/penstock.toml"
    assert command_of(prefix / UNIT) == [str(prefix / "bin/penstockd"), "--config", str(settings)]
    state = re.search(r"(?m)^StateDirectory=(.*)", (prefix / UNIT).read_text())[1]
    assert tomllib.loads(settings.read_text())["data"]["dir"] == f"/var/lib/{state}"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_the_unit_sound_and_confined(prefix):
    run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", prefix / UNIT)
    run("systemd-analyze", "security", "--offline=true", "--threshold=25", prefix / UNIT)


@pytest.mark.parametrize("abstract", [False, True])
def test_the_daemon_tells_systemd_when_it_is_ready(tmp_path, abstract):
    name = f"@{tmp_path}" if abstract else "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{tmp_path}" if abstract else str(tmp_path / name))
        manager.settimeout(TIMEOUT)
        daemon = Daemon(tmp_path, wrapper=["env", f"NOTIFY_SOCKET={name}"])
        try:
            assert manager.recv(100) == b"READY=1"
        finally:
            daemon.stop()


def test_installing_again_keeps_the_settings(tmp_path):
    staged = os.environ | {"DESTDIR": str(tmp_path)}
    install("/usr", env=staged)
    assert command_of(tmp_path / "usr" / UNIT) == command_of(ROOT / "conf/penstock.service")
    settings = tmp_path / "etc/penstock/penstock.toml"
    settings.write_text("engine.threads = 3\n")
    install("/usr", env=staged)
    assert settings.read_text() == "engine.threads = 3\n"


def test_the_clients_page_has_every_command_with_its_flags(prefix):
    text = page(prefix, "penstock.1")
    overview = run(BIN / "penstock", "--help")
    assert flags(overview) <= flags(text)
    commands = re.findall(r"(?m)^  (\w+)", re.search(r"(?si)subcommands:\n(.*?)(\n\n|\Z)", overview)[1])
    assert {"run", "sql", "send"} <= set(commands)
    for command in commands:
        section = re.search(rf"(?ms)^   penstock {command} .*?(?=^ {{0,3}}\S)", text)[0]
        assert flags(run(BIN / "penstock", command, "--help")) - {"-h", "--help"} <= flags(section)


def test_the_daemons_page_has_every_flag(prefix):
    expected = flags(run(BIN / "penstockd", "--help"))
    assert "--config" in expected
    assert expected <= flags(page(prefix, "penstockd.8"))


def test_the_settings_page_has_every_setting_of_the_sample(prefix):
    def names(table):
        for key, value in table.items():
            yield from (f"{key}.{name}" for name in names(value)) if isinstance(value, dict) else [key]

    sample = tomllib.loads(re.sub(r"(?m)^#(?=\w)", "", (ROOT / "conf/penstock.toml").read_text()))
    assert set(names(sample)) <= set(re.findall(r"[\w.]+", page(prefix, "penstock.toml.5")))


def test_configuring_names_all_that_is_missing_at_once(tmp_path):
    (tmp_path / "libxxhash.pc").write_text("Name: xxhash\nDescription: an old one\nVersion: 0.7.0\n")
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Boost", "simdjson", "Catch2")]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja", *hidden],
        env=os.environ | {"PKG_CONFIG_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    # Only the tests need Catch2.
    assert re.findall(r"(?m)^    (\S.*)", done.stderr) == [
        "Boost 1.81 or later",
        "simdjson 3.0 or later",
        "xxHash 0.8.1 or later (found 0.7.0)",
    ]
