"""Builds the C library with the checkout's Makefile, outside the checkout, and bundles it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = "libspillway.so.1"
STABLE_ABI = sys.version_info >= (3, 11)

# Each header's package on Debian and Ubuntu.
PACKAGES = {
    "stdio.h": "libc6-dev",
    "Python.h": "python3-dev",
    "liburing.h": "liburing-dev",
    "numa.h": "libnuma-dev",
    "xxhash.h": "libxxhash-dev",
    "ini.h": "libinih-dev",
    "jansson.h": "libjansson-dev",
}


def version() -> str:
    header = ROOT / "include/spillway.h"
    if not header.exists():
        sys.exit("libspillway builds the C library, so install it from a whole checkout")
    return str(re.findall(r'#define SPW_VERSION "(.*)"', header.read_text())[0])


def missing_packages() -> list[str]:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    missing = [] if shutil.which("make") else ["make"]
    if not shutil.which(compiler[0]):
        return ["gcc", *missing, *PACKAGES.values()]

    flags = shlex.split(f"{os.environ.get('CPPFLAGS', '')} {os.environ.get('CFLAGS', '')}")
    command = [*compiler, *flags, "-I", sysconfig.get_path("include"), "-E", "-x", "c", "-"]
    for header, package in PACKAGES.items():
        probe = f"#if !__has_include(<{header}>)\n#error\n#endif\n"
        if subprocess.run(command, input=probe, text=True, capture_output=True).returncode:
            missing.append(package)
    return missing


class BuildWithLibrary(build_ext):
    def run(self) -> None:
        if missing := " ".join(missing_packages()):
            sys.exit(
                f"libspillway cannot be built without: {missing}\n"
                f"On Debian or Ubuntu: sudo apt-get install {missing}"
            )
        super().run()

        # CUDA, CUDA_HOME, CC and CFLAGS come from the environment, but no outer make's flags.
        environment = {"CFLAGS": "-O2", **os.environ, "MAKEFLAGS": "", "SANITIZE": ""}
        built = Path(self.build_temp, "library", LIBRARY).resolve()
        jobs = len(os.sched_getaffinity(0))
        command = ["make", "-C", str(ROOT), f"-j{jobs}", f"BUILD={built.parent}", str(built)]
        if subprocess.run(command, env=environment).returncode:
            sys.exit("libspillway: the C library failed to build; the cause is above")
        bundled = Path(self.get_ext_fullpath("spillway._native")).with_name(LIBRARY)
        bundled.unlink(missing_ok=True)
        shutil.copy(built, bundled)


with tempfile.TemporaryDirectory() as scratch:
    setup(
        version=version(),
        ext_modules=[
            Extension(
                "spillway._native",
                sorted(str(path) for path in Path("native").glob("*.c")),
                include_dirs=[str(ROOT / "include")],
                extra_compile_args=["-std=c11", "-fvisibility=hidden"],
                py_limited_api=STABLE_ABI,
            )
        ],
        cmdclass={"build_ext": BuildWithLibrary},
        options={
            "build": {"build_base": scratch},
            "egg_info": {"egg_base": scratch},
            "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        },
    )
