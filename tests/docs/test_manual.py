"""Tries the manual's C, files, commands, names and links. contrib/python/tests has its Python."""

import functools
import os
import re
import shlex
import subprocess

import pytest
from manual import PAGES, PIECES, ROOT, anchors, pieces

BUILD = ROOT / os.environ.get("BUILD", "build")
# For each kind of file: the name that the manual's commands know it by, and what reads it.
READERS = {
    "trace": ("model.trace", "schedule"),
    "csv": ("buffers.csv", "layout"),
    "ini": ("spillway.ini", "config --config"),
    "jsonl": ("requests.jsonl", "bench cache --replay"),
}
# These are run. Of the rest, which need root or change the machine, only the names are checked.
RUNNABLE = re.compile(r"bench/traces\.py|jq |spillway (?!disk format)")
# Added to the commands that measure, so that they are brief. The last of a flag counts.
BRIEFLY = {
    "spillway tune": "--time-limit 1s",
    "spillway bench swap": "--time 1ms --repeats 1 --arena-size 0 "
    "--disk-span 64M --memory-span 64M",
    "spillway bench cache --disk-path": "--time 10ms --cache-disk-size 64M --in-flight 4",
    "spillway bench cache --fill": "--fill 100",
    "spillway doctor": "|| [ $? = 1 ]",  # it may well find problems
}
NAME = re.compile(
    r"\b(?:spw|SPW|spillway)_\w+"
    r"|(?<![\w./])(?:device|host|disk|drive|pool|program|plan|iteration|cache)\.[a-z_]+\b(?![.(])"
)


def shell(command, folder=ROOT, given=""):
    """It must succeed. Plans get no time to improve, so that this is quick."""
    settings = {"PATH": f"{BUILD}:{os.environ['PATH']}", "SPILLWAY_PROGRAM_PLAN_TIME": "0"}
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | settings | {"MAKEFLAGS": ""},
        input=given,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, f"{command}\n{result.stderr}"
    return result.stdout


def lines_of(script):
    """Without comments. A line goes on after a backslash, and where the next is indented."""
    return re.sub(r"\\?\n +", " ", re.sub(r" +# .*", "", script)).splitlines()


def brief(command):
    """With the reader's drives in the working folder."""
    endings = [ending for start, ending in BRIEFLY.items() if command.startswith(start)]
    return " ".join([command.replace("/mnt/", ""), *endings])


@functools.cache
def help_of(command):
    """The subcommands and the flags that it lists."""
    text = shell(f"{command} --help")
    flags = re.findall(r"^  (--[\w-]+)(?:, (-[\w-]+))?", text, re.M)
    return re.findall(r"^  (\w+)  +\w", text, re.M), {"--help", "--version"}.union(*flags)


@functools.cache
def make_targets():
    database = shell("make --print-data-base --question no-such-target 2>&1 || true")
    return re.findall(r"^([\w-]+):(?!=)", database, re.M)


def check_command(line):
    """Gives what is wrong with a call of spillway or make, without running it."""
    call = re.search(r"(?:^(?:sudo |\w+=\S+ )*|&& )(?:build/)?(spillway|make) ([^#&|>]*)", line)
    if not call:
        return []
    command, words = call[1], shlex.split(call[2])
    if command == "make":
        return [
            word
            for word in words
            if re.fullmatch(r"[a-z][\w-]*", word) and word not in make_targets()
        ]
    while help_of(command)[0] and words and not words[0].startswith("-"):
        if words[0] not in help_of(command)[0]:
            return [words[0]]
        command += " " + words.pop(0)
    return [word for word in words if re.match(r"-+\w", word) and word not in help_of(command)[1]]


def test_every_block_is_of_a_kind_that_is_tried_or_is_only_shown():
    tried, shown = {"c", "sh", "python", "json", "span", "link", *READERS}, {"output", "diagram"}
    assert not [str(piece) for piece in PIECES if piece.kind not in tried | shown]


@pytest.mark.parametrize("block", pieces("c"), ids=str)
def test_c_is_a_program_that_runs_or_functions_that_compile_or_from_an_example(block, tmp_path):
    def unindented(text):
        return re.sub(r"(?m)^ +", "", text)

    examples = [unindented(path.read_text()) for path in ROOT.glob("contrib/examples/*.c")]
    cc = f"{os.environ.get('CC', 'cc')} -std=c11 -Wall -Wextra -Werror -I{ROOT}/include -xc -"
    if "int main(" in block.text:
        shell(f"{cc} -L{BUILD} -Wl,-rpath,{BUILD} -lspillway && ./a.out", tmp_path, block.text)
    elif not any(unindented(block.text) in example for example in examples):
        shell(f"{cc} -include spillway.h -fsyntax-only", tmp_path, block.text)


@pytest.mark.parametrize("block", pieces(*READERS), ids=str)
def test_the_product_reads_the_file(block, tmp_path):
    name, reader = READERS[block.kind]
    (tmp_path / name).write_text(block.text)
    shell(f"spillway {reader} {name}", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, tmp_path):
    for kind, (name, _) in READERS.items():
        if kind != "ini":  # `tune` writes that
            (tmp_path / name).write_text(pieces(kind)[0].text)
    for name, target in {
        "bench": ROOT / "bench",
        "contrib": ROOT / "contrib",
        "build": BUILD,
    }.items():
        (tmp_path / name).symlink_to(target)
    for drive in "nvme0", "nvme1":
        (tmp_path / drive).mkdir()
    (tmp_path / "default.json").write_text('{"syscalls": []}')

    # A span is a whole command if it has a flag with a value, and else only names one.
    for piece in (piece for piece in pieces("sh", "span") if piece.page == page):
        if piece.kind == "sh":
            shell("bash -n", given=piece.text)
        elif not re.match(r"spillway .* --\S+ [^A-Z]", piece.text):
            continue
        for line in filter(RUNNABLE.match, lines_of(piece.text)):
            shell(brief(line), tmp_path)


def test_subcommands_flags_and_make_targets_exist():
    calls = [(piece, line) for piece in pieces("sh", "span") for line in lines_of(piece.text)]
    assert not [f"{piece}: {word}" for piece, line in calls for word in check_command(line)]


def test_the_names_of_calls_options_and_statistics_exist():
    sources = [ROOT / "include/spillway.h", *ROOT.glob("src/*/*.c")]
    header, *library = (path.read_text() for path in sources)
    known = set(NAME.findall(header + "".join(re.findall(r'"[\w.]+"', "".join(library)))))
    known |= {re.sub("(?<=_)count$", "", name) for name in known}  # a histogram, as in stall_*
    known |= {name + "_sum" for name in known} | {name + "_bucket" for name in known}
    names = [(span, name) for span in pieces("span") for name in NAME.findall(span.text)]
    assert not [f"{span}: {name}" for span, name in names if name not in known]


def test_links_lead_somewhere():
    def is_broken(link):
        path, _, anchor = link.text.partition("#")
        target = link.page.parent / path if path else link.page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = [link for link in pieces("link") if "://" not in link.text]
    assert not [f"{link}: {link.text}" for link in links if is_broken(link)]


def test_the_readme_lists_every_page_and_the_code_names_no_other():
    pages = {f"docs/{page.name}" for page in PAGES[1:]}
    assert pages <= {link.text for link in pieces("link") if link.page == PAGES[0]}
    assert pages >= set(shell(r"grep -rIoh 'docs/[a-z]*\.md' include src tools tests").split())
