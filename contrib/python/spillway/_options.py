"""Keyword arguments as the library's options: `host_size` is "host.size"."""

import contextlib
import difflib
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from ctypes import byref, c_char_p, c_void_p

from ._abi import OptionInfo, StrPath, encode, lib, nanoseconds
from ._errors import check
from ._native import QUEUE_MESSAGE

# Sizes are bytes or text such as "8G", and times are seconds or text. None changes nothing.
Option = bool | int | float | StrPath | Sequence[int | StrPath] | None


def _describe() -> Iterator[tuple[str, str]]:
    option = OptionInfo()
    for index in itertools.count():
        if lib.spw_options_describe(index, byref(option)):
            return
        yield option.key.decode(), option.values.decode()


_VALUES = dict(_describe())
_KEYS = {key.replace(".", "_"): key for key in _VALUES}


def _key(keyword: str, section: str) -> str:
    """Within a section, only its own keys count, and they can do without its name."""
    keys = {name: key for name, key in _KEYS.items() if key.startswith(section)}
    keys |= {key.removeprefix(section): key for key in keys.values()}
    if keyword not in keys:
        similar = difflib.get_close_matches(keyword, keys, 1)
        remedy = f"did you mean {similar[0]!r}?" if similar else "`spillway options` lists them"
        raise TypeError(f"{keyword!r} is no {section.replace('.', ' ')}option; {remedy}")
    return keys[keyword]


def _text(key: str, value: Option) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return ",".join(_text(key, item) for item in value)
    if isinstance(value, int | float) and _VALUES[key] == "TIME":
        return f"{nanoseconds(value, key)}ns"
    number = int(value) if isinstance(value, float) and value.is_integer() else value
    return f"{number}/s" if _VALUES[key] == "SIZE/s" else str(number)


def translate(options: Mapping[str, Option], section: str = "") -> dict[str, str]:
    keyed = {_key(keyword, section): value for keyword, value in options.items()}
    return {key: _text(key, value) for key, value in keyed.items() if value is not None}


@contextlib.contextmanager
def option_set(
    settings: Mapping[str, str], config: StrPath | None = None, environment: bool = False
) -> Iterator[c_void_p]:
    options = c_void_p()
    try:
        check(lib.spw_options_create(byref(options)))
        lib.spw_options_set_log(options, QUEUE_MESSAGE, None)
        if config is not None:
            check(lib.spw_options_read_file(options, encode(config)))
        if environment:
            check(lib.spw_options_read_environment(options))
        for key, value in settings.items():
            check(lib.spw_options_set(options, encode(key), encode(value)))
        yield options
    finally:
        lib.spw_options_destroy(options)


def settings_of(options: c_void_p) -> dict[str, str]:
    value = c_char_p()
    settings = {}
    for key in _VALUES:
        check(lib.spw_options_get(options, encode(key), byref(value)))
        settings[key] = os.fsdecode(value.value or b"")
    return settings
