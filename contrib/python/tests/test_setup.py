import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[1]


def test_missing_packages_are_named_and_nothing_is_left_behind(tmp_path, monkeypatch):
    before = set(FOLDER.iterdir())
    for header in ("stdio.h", "numa.h", "xxhash.h"):
        (tmp_path / header).touch()
    monkeypatch.setenv("CPPFLAGS", f"-nostdinc -I{tmp_path}")
    command = [sys.executable, "setup.py", "bdist_wheel", "--dist-dir", tmp_path]
    result = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True)
    assert result.returncode != 0
    assert "sudo apt-get install liburing-dev libinih-dev libjansson-dev\n" in result.stderr
    assert set(FOLDER.iterdir()) == before
