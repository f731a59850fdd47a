"""What the benchmarks share."""

import json
import subprocess
import sys
from collections.abc import Iterable, Mapping
from typing import Any


def run_json(command: list[str], environment: Mapping[str, str] | None = None) -> Any:
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")
    return json.loads(result.stdout)


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Each row appears as soon as it is known."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
