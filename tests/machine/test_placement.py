"""The real daemon on a kernel that has two sockets, in a guest."""

from guest import run_in_guest


def test_workers_and_pages_are_where_the_plan_says(tmp_path):
    run_in_guest(tmp_path, "placement_in_guest.py", topology="two-socket")
