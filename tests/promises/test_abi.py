"""Plants changes in a copy of the header, and sees which of the two checks of the ABI refuse it."""

import re
import tempfile
import unittest
from pathlib import Path

import abi

Change = tuple[str, str]

GROWTH = (r"(struct spw_step_info \{.*?)\};", r"\1 uint64_t more; };")
BOTH = {"assertions", "abidiff"}


def refusals(*changes: Change, soname: str = "libspillway.so.1") -> set[str]:
    code = abi.without_comments(abi.HEADER)
    for pattern, replacement in changes:
        code, count = re.subn(pattern, replacement, code, count=1, flags=re.S)
        assert count, f"the header has no {pattern}"

    found = set()
    with tempfile.TemporaryDirectory() as scratch:
        header = Path(scratch, "spillway.h")
        header.write_text(code)
        abi.run("gcc", "-fsyntax-only", header)
        try:
            abi.check_assertions(header)
        except abi.Broken:
            found.add("assertions")
        try:
            abi.check_description(header, soname, Path(scratch))
        except abi.Broken as error:
            assert str(error).startswith("abidiff"), error
            found.add("abidiff")
    return found


class PlantedChanges(unittest.TestCase):
    def test_additions_pass(self) -> None:
        function = (r"\nint spw_pool_trim", r"\n#define SPW_MORE 1\nint spw_more(void);\g<0>")
        enumerator = (r"(enum spw_tier \{.*?)\}", r"\1, SPW_TIER_MORE = 99 }")
        self.assertEqual(refusals(GROWTH, function, enumerator), set())

    def test_a_function_may_not_go(self) -> None:
        self.assertEqual(refusals((r"int spw_pool_trim.*?;", "")), {"abidiff"})

    def test_a_parameter_may_not_change_even_beside_growth(self) -> None:
        parameter = (r"(spw_program_add_step\()spw_program \*", r"\1int ")
        self.assertEqual(refusals(GROWTH, parameter), {"abidiff"})

    def test_a_member_may_not_change_even_beside_growth(self) -> None:
        self.assertEqual(refusals(GROWTH, ("uint64_t read_count", "double read_count")), BOTH)

    def test_a_struct_may_not_grow_in_the_middle(self) -> None:
        self.assertEqual(refusals(("uint64_t read_count;", r"uint64_t more; \g<0>")), BOTH)

    def test_a_struct_may_not_shrink(self) -> None:
        self.assertEqual(refusals(("uint64_t write_count;", "")), BOTH)

    def test_a_struct_without_its_size_may_not_grow(self) -> None:
        self.assertEqual(refusals((r"(struct spw_key \{.*?)\};", r"\1 uint64_t more; };")), BOTH)

    def test_values_may_not_change(self) -> None:
        self.assertEqual(refusals((r"(SPW_TIER_DISK =) 2", r"\1 9")), BOTH)
        self.assertEqual(refusals((r"(SPW_HINT_KEEP =) 1", r"\1 9")), {"assertions"})
        self.assertEqual(refusals((r"(define SPW_MAX_KEY_BYTES) 512", r"\1 9")), {"assertions"})

    def test_the_soname_may_not_change(self) -> None:
        self.assertEqual(refusals(soname="libspillway.so.2"), {"abidiff"})


if __name__ == "__main__":
    unittest.main()
