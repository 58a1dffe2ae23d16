"""What the compile cache loads, and what it compiles again."""

import ctypes
import os
import sys

import numba
import pytest

import bayeslcm as lcm
from bayeslcm.native import cache, object_code

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs owners and modes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BAYESLCM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_loaded", {})
    return tmp_path / "cache"


def constant(number):
    return numba.cfunc("int64()")(lambda: number)


def fetch(key, number):
    """As a new process would: the cached function's value, or `number` if it is compiled again."""
    cache._loaded.clear()
    return ctypes.CFUNCTYPE(ctypes.c_int64)(cache.address(key, lambda: constant(number)))()


def test_a_stored_function_is_loaded(folder):
    assert [fetch("f", 1), fetch("f", 2), fetch("g", 3)] == [1, 1, 3]


def test_another_keys_file_is_not_loaded(folder):
    fetch("f", 1)
    (first,) = folder.iterdir()
    fetch("g", 2)
    (second,) = set(folder.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    assert fetch("g", 3) == 3


def test_code_without_its_symbol_is_not_loaded():
    dumped = object_code.dump(constant(1))
    assert object_code.load(dumped) and object_code.load(b"other" + dumped) is None


@posix
@pytest.mark.parametrize("mode", [0o664, 0o646])
def test_a_file_that_others_can_write_is_replaced(mode, folder):
    fetch("f", 1)
    next(folder.iterdir()).chmod(mode)
    assert [fetch("f", 2), fetch("f", 3)] == [2, 2]


@posix
def test_another_owner_is_not_trusted():
    status = os.stat_result((0o100600, 0, 0, 1, os.geteuid() + 1, 0, 0, 0, 0, 0))
    assert not cache._private(status, 0)


@posix
def test_a_folder_that_anyone_can_write_is_not_used(folder):
    fetch("f", 1)
    folder.chmod(0o777)
    with pytest.warns(UserWarning, match="BAYESLCM_CACHE_DIR"):
        assert [fetch("f", 2), fetch("g", 3)] == [2, 3]
    assert len(list(folder.iterdir())) == 1


def test_a_change_in_numba_names_the_other_sampler(folder):
    with pytest.raises(lcm.LCMError, match=r'_library.*sampler="pymc"'):
        cache.address("f", object)
