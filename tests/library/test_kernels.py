"""What someone who changes a kernel relies on: `print`, `assert`, clear errors, and the cache."""

import runpy
import subprocess
import sys
import traceback

import numpy as np
import pytest

from incdbscan.engine.jit import cache
from incdbscan.engine.jit.compiler import KernelError
from incdbscan.engine.kernels.state import Key

MODULE = """
from incdbscan.engine.jit import Table, entry, kernel
from incdbscan.engine.kernels.state import Key

def plain_python(number):
    return number

@kernel
def helper(key: Key, share: float) -> int:
    {}
    return key.size

@entry
def run(keys: Table[Key]) -> int:
    return helper(keys[0], 0.5)
"""
KEYS = np.zeros(1, Key)


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The engine's own cache is read as before, and new code goes to the first of these that takes it."""
    usual, added = cache._folders(), [tmp_path / "first", tmp_path / "second"]
    monkeypatch.setattr(cache, "_folders", lambda: added + usual)
    monkeypatch.setattr(
        "incdbscan.engine.jit.compiler._entry_points", []
    )  # so that `precompile` never sees ours
    return added


def load(folder, line):
    (folder / "mine.py").write_text(MODULE.format(line))
    cache._source_digest.cache_clear()
    return runpy.run_path(str(folder / "mine.py"))["run"]


def test_print_shows_text_numbers_and_structs(tmp_path, folders, capsys):
    run = load(tmp_path, "print('100% of', key.size + 3, share, key.size == 0, key)")
    assert run(KEYS) == 0
    assert capsys.readouterr().out.startswith("100% of 3 0.5 1 Key(next_label=0, now=0, ")


def test_a_failed_assert_names_its_line(tmp_path, folders):
    with pytest.raises(AssertionError, match="a key has points") as caught:
        load(tmp_path, "assert key.size, 'a key has points'")(KEYS)
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.filename, last.lineno, last.name) == (str(tmp_path / "mine.py"), 10, "helper")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("share = key.sise", "Key has no field 'sise'; did you mean 'size'"),
        ("key.sise = 1", "Key has no field 'sise'; did you mean 'size'"),
        ("plain_python(1)", "plain_python"),
        ("helper(share, key)", "helper"),
    ],
)
def test_a_compile_error_names_the_kernel_the_line_and_the_cause(tmp_path, folders, line, message):
    with pytest.raises(KernelError, match=f"(?s)^the kernel helper does not compile: .*{message}.*line 10"):
        load(tmp_path, line)(KEYS)


def test_an_array_with_gaps_is_refused(tmp_path, folders):
    with pytest.raises(TypeError, match="contiguous"):
        load(tmp_path, "pass")(np.zeros(4, Key)[::2])


def test_a_cache_that_cannot_be_written_is_read_and_a_changed_helper_is_noticed(
    tmp_path, folders, monkeypatch
):
    read_only, writable = folders
    assert load(tmp_path, "return 1")(KEYS) == 1
    write = cache.replace_file

    def refuse(path, data):  # permissions would not stop root
        if path.parent == read_only:
            raise PermissionError(path)
        write(path, data)

    monkeypatch.setattr(cache, "replace_file", refuse)
    assert (load(tmp_path, "return 1")(KEYS), writable.exists()) == (1, False)
    assert (load(tmp_path, "return 2")(KEYS), len(list(writable.iterdir()))) == (2, 1)


def test_a_numba_without_a_private_name_that_we_use_is_refused_at_once():
    program = "import numba.core.compiler as c; del c.CompileResult._rebuild; import incdbscan.model"
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "ImportError: incdbscan needs CompileResult._rebuild" in error
