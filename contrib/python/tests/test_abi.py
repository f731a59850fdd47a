"""Has the C compiler hold the binding against include/spillway.h."""

import ctypes
import re
import subprocess
from pathlib import Path

from public_names import assert_as_recorded

import spillway.lmcache
from spillway import _abi

INCLUDE = Path(__file__).parents[3] / "include"
HEADER = re.sub(r"/\*.*?\*/", "", (INCLUDE / "spillway.h").read_text(), flags=re.S)
ONLY_IN_C = {
    "frame_observe",
    "pool_add_visitor",
    "pool_block_size",
    "program_tensor_index",
    "tensor_find",
    "weights_find",
}
ENUMS = {
    "tier": ("TIER_", _abi.TIERS),
    "tensor_kind": ("TENSOR_", _abi.KINDS),
    "residence": ("RESIDENCE_", _abi.RESIDENCES),
    "hint": ("HINT_", _abi.HINTS),
    "event_kind": ("EVENT_", _abi.EVENTS),
    "offset_kind": ("OFFSET_", _abi.OFFSET_KINDS),
    "layout_algorithm": ("LAYOUT_", _abi.ALGORITHMS),
}


def assert_in_c(conditions):
    lines = [f'_Static_assert({condition}, "{condition}");' for condition in conditions]
    assert lines
    result = subprocess.run(
        ["cc", "-fsyntax-only", "-I", INCLUDE, "-include", "spillway.h", "-x", "c", "-"],
        input="\n".join(lines),
        text=True,
        capture_output=True,
    )
    assert result.returncode == 0, result.stderr


def test_every_struct_has_the_same_fields():
    conditions = []
    for name, body in re.findall(r"struct spw_(\w+) \{(.*?)\};", HEADER, flags=re.S):
        struct, c_type = getattr(_abi, name.title().replace("_", "")), f"struct spw_{name}"
        fields = [field for field, _ in struct._fields_]
        assert [field.rstrip("_") for field in fields] == re.findall(r"(\w+)[,;]", body)
        conditions.append(f"sizeof({c_type}) == {ctypes.sizeof(struct)}")
        for field in fields:
            place, field = getattr(struct, field), field.rstrip("_")
            conditions.append(f"offsetof({c_type}, {field}) == {place.offset}")
            conditions.append(f"sizeof((({c_type} *)0)->{field}) == {place.size}")
    assert_in_c(conditions)


def test_constants_are_the_same():
    constants = {n: v for n, v in vars(_abi).items() if n.isupper() and isinstance(v, int)}
    for enum, (prefix, names) in ENUMS.items():
        assert re.search(rf"enum spw_{enum} \{{(.*?)\}}", HEADER, re.S)[1].count("=") == len(names)
        constants |= {prefix + name.upper(): value for value, name in enumerate(names)}
    assert_in_c(f"SPW_{name} == {value}u" for name, value in constants.items())
    assert f'#define SPW_VERSION "{spillway.__version__}"' in HEADER


def test_public_names_are_as_recorded():
    assert_as_recorded(spillway, spillway.layout, spillway.lmcache)


def letter(declaration):
    if re.fullmatch(r"const char \*\w*", declaration):
        return "s"
    if "*" in declaration or "[" in declaration:
        return "p"
    letters = {"void": "v", "int": "i", "enum": "i", "size_t": "z"}
    letters |= dict.fromkeys(["uint64_t", "spw_tensor", "spw_request", "spw_lease"], "u")
    return letters[declaration.split()[0]]


def test_every_function_has_the_same_signature():
    header = re.sub(r"\(\*(\w+)\)\(.*?\)", r"*\1", HEADER, flags=re.S)
    signatures = {}
    for result, name, parameters in re.findall(
        r"^(?!typedef)([\w *]+)spw_(\w+)\((.*?)\);", header, flags=re.S | re.M
    ):
        letters = "".join(letter(parameter.strip()) for parameter in parameters.split(","))
        signatures[name] = f"{letter(result)}:{letters.replace('v', '')}"
    assert {n: s for n, s in signatures.items() if n not in ONLY_IN_C} == _abi.SIGNATURES
