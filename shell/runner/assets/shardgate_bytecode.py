"""Keeps what pytest compiles by the content of its source, so that slots and commits can share it.

Pytest's own cache goes by a file's place and time, which every new commit and slot changes. It also
lies beside the source, where a plugin that root installed can have none.
"""

from __future__ import annotations

import _imp
import contextlib
import marshal
import os
import sys
import warnings
from importlib.util import source_hash
from pathlib import Path
from types import CodeType

import pytest
from _pytest.assertion import rewrite


class Store:
    """Stands in for pytest's compiler, from its making until close."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.compile, self.write_pyc = rewrite._rewrite_test, rewrite._write_pyc
        self.rewriter = rewriter()
        # The hash depends on the version of Python, too.
        self.compiler = source_hash(Path(rewrite.__file__).read_bytes() + bytes([sys.flags.optimize]))
        vars(rewrite).update(_rewrite_test=self.load, _write_pyc=lambda *_: True)

    def close(self) -> None:
        vars(rewrite).update(_rewrite_test=self.compile, _write_pyc=self.write_pyc)

    def load(self, path: Path, config: pytest.Config) -> tuple[os.stat_result, CodeType]:
        if rewriter() != self.rewriter:
            # A plugin has its own idea of what an assert compiles to.
            return self.compile(path, config)
        option = str(config.getini("enable_assertion_pass_hook")).encode()
        kept = os.path.join(self.folder, source_hash(self.compiler + option + path.read_bytes()).hex())
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError), open(kept, "rb") as file:
            code = marshal.loads(file.read())
            _imp._fix_co_filename(code, str(path))  # type: ignore[attr-defined]  # As importlib does.
            return path.stat(), code

        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            stat, code = self.compile(path, config)
        if warned:
            # Another commit's filters may make an error of that warning, so it must come every time.
            return self.compile(path, config)
        if not sys.dont_write_bytecode:
            self.keep(kept, code)
        return stat, code

    def keep(self, path: str, code: CodeType) -> None:
        partial = f"{path}.{os.getpid()}"
        with contextlib.suppress(OSError):
            with open(partial, "wb") as file:
                file.write(marshal.dumps(code))
            os.replace(partial, path)


def rewriter() -> list[object]:
    return [rewrite.rewrite_asserts, *vars(rewrite.AssertionRewriter).values()]
