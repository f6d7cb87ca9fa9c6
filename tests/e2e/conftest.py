from daemon_fixtures import daemon, start_daemon  # noqa: F401
