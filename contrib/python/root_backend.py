"""The build backend of the checkout's root: that of setuptools, run in this folder."""

import os
from pathlib import Path

from setuptools import build_meta

os.chdir(Path(__file__).parent)


def __getattr__(hook: str) -> object:
    return getattr(build_meta, hook)
