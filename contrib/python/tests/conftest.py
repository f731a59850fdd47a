import os
import subprocess
import sys
import textwrap

import pytest

import spillway


@pytest.fixture
def open_manager(tmp_path):
    """Opens small managers, with no device unless asked."""
    managers = []

    def open_one(**options):
        small = {"device_kind": "none", "host_size": "32M", "disk_path": tmp_path}
        managers.append(spillway.Manager(environment=False, **small | options))
        return managers[-1]

    yield open_one
    for manager in managers:
        manager.close()


@pytest.fixture
def manager(open_manager):
    return open_manager(disk_size="64M")


@pytest.fixture
def run_script(tmp_path):
    """Runs code in a new interpreter that has a `manager`. It must end well, and say nothing."""
    preamble = (
        "import logging, os, signal, sys, threading, spillway\n"
        "logging.getLogger('spillway').setLevel(logging.ERROR)\n"
        "manager = spillway.Manager(device_kind='none', host_size='32M', environment=False)\n"
    )
    home = os.path.dirname(os.path.dirname(spillway.__file__))

    def run(code):
        command = [sys.executable, "-X", "dev", "-W", "ignore", "-c"]
        result = subprocess.run(
            [*command, preamble + textwrap.dedent(code)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": home},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0 and not result.stderr, result.stderr
        return result.stdout

    return run
