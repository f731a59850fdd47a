"""Records the ABI of spillway.h, or checks that a header and its library keep the recorded one.

abidiff needs types, which a build may lack, and would see private ones in a build that has them. So
it is given a model: a library of the header's functions with empty bodies, which must have the same
symbols as the real one.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]
HEADER = ROOT / "include/spillway.h"
DESCRIPTION = Path(__file__).parent / "recorded/libspillway.abi"
ASSERTIONS = Path(__file__).parent / "recorded/assertions.c"

PREAMBLE = """\
/* Written by "make record-promises". A line that is here may never change. */
#include <spillway.h>

#define VALUE(name, value) _Static_assert(name == value##u, #name);
#define SIZE(type, bytes) _Static_assert(sizeof(type) == bytes, #type);
#define LEAST_SIZE(type, bytes) _Static_assert(sizeof(type) >= bytes, #type);
#define MEMBER(type, member_type, name, offset)                                              \\
    _Static_assert(offsetof(type, name) == offset &&                                         \\
                       __builtin_types_compatible_p(__typeof__(((type *)0)->name), member_type), \\
                   #name " of " #type);
"""


class Broken(Exception):
    pass


def run(*command: str | Path, source: str = "") -> str:
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    if result.returncode:
        raise Broken(f"{command[0]}: {result.stdout}{result.stderr}")
    return result.stdout


def without_comments(header: Path) -> str:
    return re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)


def structs(code: str) -> dict[str, list[tuple[str, str]]]:
    """The type and the name of each one's members."""
    found: dict[str, list[tuple[str, str]]] = {}
    for struct, body in re.findall(r"struct (\w+) \{(.*?)\};", code, flags=re.S):
        found[struct] = []
        for declaration in body.split(";")[:-1]:
            parts = re.fullmatch(r"([\w *]+[ *])(\w+(?:, \w+)*)", " ".join(declaration.split()))
            if not parts:
                raise Broken(f"cannot read the member '{declaration.strip()}' of {struct}")
            found[struct] += [(parts[1].strip(), name) for name in parts[2].split(", ")]
    return found


def may_grow(members: list[tuple[str, str]]) -> bool:
    return members[0][1] == "struct_size"


def facts(code: str) -> Iterator[tuple[str, str]]:
    """The start of each assertion, and the expression whose value ends it."""
    for name in re.findall(r'#define (SPW_(?!VERSION)\w+) [^"]', code):
        yield f"VALUE({name}", name
    for enum, body in re.findall(r"enum (\w+) \{(.*?)\}", code, flags=re.S):
        yield f"SIZE(enum {enum}", f"sizeof(enum {enum})"
        for name in re.findall(r"(?:^|,)\s*(\w+)", body):
            yield f"VALUE({name}", name
    for name in re.findall(r"typedef u?int\w+ (\w+);", code):
        yield f"SIZE({name}", f"sizeof({name})"
    for struct, members in structs(code).items():
        kind = f"struct {struct}"
        yield f"{'LEAST_SIZE' if may_grow(members) else 'SIZE'}({kind}", f"sizeof({kind})"
        for member_type, name in members:
            yield f"MEMBER({kind}, {member_type}, {name}", f"offsetof({kind}, {name})"


def write_assertions(header: Path, scratch: Path) -> str:
    prints = "".join(
        f'printf("{start}, %llu)\\n", (unsigned long long)({value}));'
        for start, value in facts(without_comments(header))
    )
    source = f'#include <stdio.h>\n#include "{header}"\nint main(void) {{ {prints} }}'
    run("gcc", "-x", "c", "-", "-o", scratch / "facts", source=source)
    return PREAMBLE + "\n" + run(scratch / "facts")


def build_model(code: str, soname: str, scratch: Path) -> Path:
    prototype = r"^(?!typedef)([\w *]*\bspw_\w+\([^;]*\));"
    source, model = scratch / "spillway.c", scratch / soname
    source.write_text(re.sub(prototype, r"\1 {}", code, flags=re.M))
    linking = f"-Wl,-soname,{soname},--version-script,{ROOT}/src/libspillway.map"
    run("gcc", "-std=c11", "-g", "-fPIC", "-shared", "-nostdlib", linking, source, "-o", model)
    return model


def describe(model: Path) -> str:
    leave_out = ["architecture", "comp-dir-path", "corpus-path", "parameter-names", "show-locs"]
    flags = [f"--no-{part}" for part in leave_out]
    return run("abidw", *flags, "--short-locs", "--type-id-style", "hash", model)


def soname_of(library: Path) -> str:
    return str(re.findall(r"SONAME +(\S+)", run("objdump", "--private-headers", library))[0])


def symbols_of(library: Path) -> set[str]:
    return set(re.findall(r" T (\S+)", run("nm", "--dynamic", "--defined-only", library)))


def without_growth(code: str) -> str:
    """Cuts each struct that may grow down to as many members as it had.

    abidiff's own rule for such growth would also hide every other change to the struct.
    """
    recorded = ASSERTIONS.read_text()
    for struct, members in structs(code).items():
        if f"LEAST_SIZE(struct {struct}," in recorded:
            kept = members[: recorded.count(f"MEMBER(struct {struct},")]
            body = "".join(f"{member_type} {name};" for member_type, name in kept)
            code = re.sub(rf"(struct {struct} \{{).*?\}};", rf"\1{body}}};", code, flags=re.S)
    return code


def check_assertions(header: Path) -> None:
    run("gcc", "-std=c11", "-fsyntax-only", "-I", header.parent, ASSERTIONS)


def check_description(header: Path, soname: str, scratch: Path) -> Path:
    model = build_model(without_growth(without_comments(header)), soname, scratch)
    flags = ["--no-default-suppression", "--no-added-syms", "--no-architecture"]
    run("abidiff", *flags, DESCRIPTION, model)
    return model


def check(library: Path, scratch: Path) -> None:
    check_assertions(HEADER)
    model = check_description(HEADER, soname_of(library), scratch)
    if differing := symbols_of(model) ^ symbols_of(library):
        raise Broken(f"the header and the library differ in {', '.join(sorted(differing))}")


def record(library: Path, scratch: Path) -> None:
    model = build_model(without_comments(HEADER), soname_of(library), scratch)
    DESCRIPTION.write_text(describe(model))
    ASSERTIONS.write_text(write_assertions(HEADER, scratch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("library", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            (check if arguments.action == "check" else record)(arguments.library, Path(scratch))
        except Broken as error:
            sys.exit(f"{error}\nThe ABI is not the recorded one; see docs/install.md.")


if __name__ == "__main__":
    main()
