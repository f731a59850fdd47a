"""Prints the names that users' scripts rely on, as this build has them, one on each line."""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

FORMATS = Path(__file__).resolve().parent / "formats/1"

SMALL = "--device-kind emulated --device-size 1M --host-size 4M --disk-path ."
TRACE = f"model.trace {SMALL}"
SWAP = "bench swap --disk-path . --device-kind emulated --block-size 64K --total 256K --repeats 1"
REPORTS = {
    "run": f"run {TRACE}",
    "schedule": f"schedule {TRACE} --timeline timeline.csv",
    "schedule --sweep-device": "schedule model.trace --sweep-device 1M,2M",
    "layout": "layout buffers.csv --output layout.csv",
    "doctor": "doctor --disk-path . --device-kind none --host-size 4M",
    "bench swap": f"{SWAP} --disk-chunk-size 64K --arena-size 4M --csv swap.csv",
    "bench pool": "bench pool --replay buffers.csv",
    "bench cache": "bench cache --disk-path . --cache-disk-size 8M --block-size 64K --time 5ms",
    "bench cache --replay": "bench cache --disk-path . --replay requests.jsonl --blocks 8",
    "bench cache --fill": "bench cache --disk-path . --fill 10 --cache-path filled.store",
    "tune": "tune --disk-path . --device-kind emulated --host-size 16M --time-limit 1s",
    "config": "config --config spillway.ini --host-size 1M",
    "cache info": "cache info cache.store",
    "cache check": "cache check cache.store",
}
TABLES = ["timeline.csv", "layout.csv", "swap.csv"]

# What is in these depends on the machine, or on its speed.
VARYING = {
    "doctor": {"findings", "gpus", "nodes", "cgroup", "drives"},
    "tune": {"settings", "ruled_out", "confirmation"},
}
ALWAYS_VARYING = {"fallbacks"}


def flags(help_text: str) -> Iterator[str]:
    """Commands, their own flags, the options, and the choices that any of those take."""
    for page in re.split(r"^== ", help_text, flags=re.M)[1:]:
        command = page.split("\n")[0]
        own, _, options = page.partition("\nOptions. ")
        yield f"command {command}"
        for start, text in (f"flag {command}", own), ("flag of an option", options):
            for names, values in re.findall(r"^  (--[^ ,\n]+(?:, -\S+)?) ?(\S*)", text, flags=re.M):
                choices = values.removesuffix(",...").split("|") if "|" in values else []
                yield from (f"{start} {name}" for name in names.split(", "))
                yield from (f"{start} {names.split(',')[0]} {choice}" for choice in choices)


def keys(value: object, varying: set[str], path: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from keys(item, varying, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in varying:
                yield from keys(item, varying, f"{path}.{key}")


def reports(spillway: Path, scratch: Path) -> Iterator[str]:
    for file in FORMATS.iterdir():
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (scratch / file.name.removesuffix(".gz")).write_bytes(data)

    plain = {name: value for name, value in os.environ.items() if not name.startswith("SPILLWAY_")}
    for name, arguments in REPORTS.items():
        output = ["--output", "tuned.ini"] if name == "tune" else []
        command = [str(spillway), *arguments.split(), *output, "--json"]
        result = subprocess.run(command, cwd=scratch, env=plain, capture_output=True, text=True)
        if not result.stdout:
            sys.exit(f"'spillway {arguments}' gave no report:\n{result.stderr}")
        report = json.loads(result.stdout)
        if name == "config":
            yield from (f"option {key}" for key in report)
            report = list(report.values())
        for path in keys(report, VARYING.get(name, set()) | ALWAYS_VARYING):
            yield f"json {name} {path}"

    for table in TABLES:
        header = (scratch / table).read_text().split("\n")[0]
        yield from (f"column {table} {column}" for column in header.split(","))


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    names = set(flags((build / "man/help.txt").read_text()))
    statistics = [build / "tests/promises/list_statistics", FORMATS / "model.trace"]
    names |= set(subprocess.check_output(statistics, text=True).splitlines())
    disk = os.environ.get("SPILLWAY_TEST_DIR", "/var/tmp")
    with tempfile.TemporaryDirectory(dir=disk) as scratch:
        names |= set(reports(build / "spillway", Path(scratch)))
    print("\n".join(sorted(names)))


if __name__ == "__main__":
    main()
