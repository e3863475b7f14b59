"""Lists a project's test files, or runs some of them in order and reports each step.

No path goes on pytest's command line: it rejects brackets, takes quadratic time over many paths, and
picks its root folder by them. The project's own collection runs instead, pruned to the wanted files.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import faulthandler
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Generator, Iterable
from json.encoder import encode_basestring_ascii
from pathlib import Path
from typing import Any

import pytest
from shardgate_bytecode import Store
from shardgate_cases import ADDRESS, digest, fingerprint

ROOT = os.environ["SHARDGATE_PYTEST_ROOT"]
TREE = os.path.realpath(os.environ.get("SHARDGATE_TREE", ROOT))
MAX_MESSAGE = 4000

# Options that would hide results, or that make no sense for a part of the suite.
OVERRIDES: dict[str, object] = {
    "maxfail": 0,
    "cov_fail_under": 0,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    **dict.fromkeys(
        [
            "collectonly",
            "distload",
            "failedfirst",
            "lf",
            "looponfail",
            "newfirst",
            "setuponly",
            "setupplan",
            "stepwise",
            "stepwise_reset",
            "stepwise_skip",
            "trace",
            "usepdb",
        ],
        False,
    ),
}

# Pytest's own objects live until the end, so no collection, least of all those at exit, need visit them.
gc.freeze()

# Shows where a hung test was when the host ended it. Pytest has not captured stderr yet.
faulthandler.register(signal.SIGTERM, file=os.dup(2), chain=True)
os.register_at_fork(after_in_child=lambda: faulthandler.unregister(signal.SIGTERM))


def counterpart(folder: Path, tree: Path) -> Path | None:
    """The tree's own version of a folder of modules that lies in another checkout of the project."""
    if not folder.is_absolute() or folder.name.endswith("-packages"):
        return None
    checkout = next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), tree)
    own = tree / folder.relative_to(checkout) if checkout != tree else None
    if own is None or not os.path.isdir(own) or not os.path.isdir(folder):
        return None
    shared = {name.removesuffix(".py") for name in os.listdir(own) if os.path.exists(folder / name)}
    return own if any(map(str.isidentifier, shared)) else None


def import_from_this_tree() -> None:
    """An editable install leads to the checkout that it was made in, which may hold another commit."""
    folders = [Path(entry) for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            folders += [Path(path).parent for path in getattr(module, "MAPPING", {}).values()]
    tree = Path(TREE)
    # A slot's tree is a copy of this one, in which the suite's own install ran.
    foreign = [folder for folder in folders if not folder.resolve().is_relative_to(tree.parent / "main")]
    own = list(dict.fromkeys(str(found) for folder in foreign if (found := counterpart(folder, tree))))
    sys.path[:0] = own
    os.environ["PYTHONPATH"] = os.pathsep.join([*own, os.environ.get("PYTHONPATH", "")])


import_from_this_tree()


class Reporter:
    """Writes events and progress with functions that it holds itself, since tests patch os, time and json."""

    def __init__(self) -> None:
        self.open, self.write, self.close, self.getpid, self.access = os.open, os.write, os.close, os.getpid, os.access
        self.quote = encode_basestring_ascii
        self.now = time.perf_counter
        self.pid = os.getpid()
        self.out = os.environ["SHARDGATE_OUT"]
        self.progress_path = os.environ["SHARDGATE_PROGRESS"]
        self.yield_path = os.environ.get("SHARDGATE_YIELD", "")
        self.flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT

    def append(self, path: str, text: str) -> None:
        if self.getpid() != self.pid:
            return
        # Opened each time, since tests close descriptors that are not theirs.
        descriptor = self.open(path, self.flags, 0o644)
        try:
            data = text.encode(errors="surrogateescape")
            while data:
                data = data[self.write(descriptor, data) :]
        finally:
            self.close(descriptor)

    def progress(self, line: str) -> None:
        self.append(self.progress_path, line + "\n")

    def event(self, kind: str, **fields: str | float) -> None:
        line = f'{{"event":"{kind}"'
        for key, value in fields.items():
            if key == "message" and isinstance(value, str) and len(value) > MAX_MESSAGE:
                value = value[: MAX_MESSAGE // 2] + "\n[…]\n" + value[-MAX_MESSAGE // 2 :]
            line += f',"{key}":{self.quote(value) if isinstance(value, str) else str(value).lower()}'
        self.append(self.out + "/events", line + "}\n")

    def asked_to_yield(self) -> bool:
        return self.access(self.yield_path, 0)


report = Reporter()
bytecode = Store(os.environ["SHARDGATE_STORE"])


def is_file(collector: pytest.Collector) -> bool:
    return isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)


def collected_nothing(collector: pytest.Collector) -> pytest.CollectReport:
    return pytest.CollectReport(collector.nodeid, "passed", None, [])


class Lister:
    """Notes each file that pytest would collect, and imports none."""

    def __init__(self) -> None:
        self.files: list[str] = []
        self.complete = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> object:
        """Spares pytest building and visiting a node for each module, which is half of a listing's cost."""
        if module_path.name == "__init__.py" or parent.session.isinitpath(module_path):
            return None
        self.files.append(str(module_path))
        return self

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(self) -> Generator[None, Any, None]:
        outcome = yield
        if not outcome.excinfo:
            outcome.force_result([node for node in outcome.get_result() if node is not self])

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        session.config.args[:] = [argument.partition("::")[0] for argument in session.config.args]

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if not is_file(collector):
            return None
        self.files.append(str(collector.path))
        return collected_nothing(collector)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        # A folder whose conftest.py is broken hides its files.
        if report.failed or (report.skipped and not report.nodeid):
            self.complete = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> bool:
        if self.complete:
            report.append(report.out + "/cwd", ROOT)
            report.append(report.out + "/list", "".join(file + "\0" for file in self.files))
        return True


class Runner:
    """Runs the files in SHARDGATE_FILES, in that order."""

    def __init__(self) -> None:
        with open(os.environ["SHARDGATE_FILES"], "rb") as lines:
            names = [os.fsdecode(line.rstrip(b"\n")) for line in lines]
        paths = {os.path.normpath(os.path.join(ROOT, name)): name for name in names}
        # From absolute paths to the names by which the host knows them.
        self.files = {path: name for path, name in paths.items() if os.path.isfile(path)}
        parents = set(map(os.path.dirname, self.files))
        self.folders = parents | {str(folder) for parent in parents for folder in Path(parent).parents}
        self.part, self.parts = map(int, (os.environ.get("SHARDGATE_PART") or "1/1").split("/"))
        self.reports: list[pytest.TestReport] = []
        self.own_teardown_failed = False
        self.collecting = True
        self.collected = True
        self.yielded = False

    def leads_to_a_file(self, path: str) -> bool:
        return path in self.files or path in self.folders or path.endswith("/__init__.py")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        session.config.args[:] = self.starting_points(session.config.args, str(session.config.invocation_params.dir))
        # Pytest spends about as long on ignoring a file as on running a short test, so its walk is
        # kept from seeing them. Where these internals are missing, it is only slower.
        for module in (sys.modules["_pytest.main"], sys.modules["_pytest.python"]):
            for name in ("visit", "scandir"):
                if hasattr(module, name):
                    setattr(module, name, self.pruned(getattr(module, name)))

    def pruned(self, walk: Callable[..., Iterable[os.DirEntry[str]]]) -> Callable[..., Iterable[os.DirEntry[str]]]:
        def walk_wanted(*args: Any, **kwargs: Any) -> Iterable[os.DirEntry[str]]:
            entries = walk(*args, **kwargs)
            # Tests of pytest plugins start sessions of their own in this process.
            return [entry for entry in entries if self.leads_to_a_file(entry.path)] if self.collecting else entries

        return walk_wanted

    def starting_points(self, arguments: list[str], cwd: str) -> list[str]:
        """The project's own arguments that lead to wanted files, and folders for the files that none leads to."""
        own = {argument: os.path.normpath(os.path.join(cwd, argument.partition("::")[0])) for argument in arguments}
        own = {argument: path for argument, path in own.items() if path in self.files or path in self.folders}
        covered = tuple(path + "/" for path in own.values())
        added = {
            os.path.dirname(file.partition("[")[0]) + "/" for file in self.files if not (file + "/").startswith(covered)
        }
        outermost = tuple(
            folder for folder in sorted(added) if not any(folder != f and folder.startswith(f) for f in added)
        )
        return [argument for argument, path in own.items() if not (path + "/").startswith(outermost)] + list(outermost)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return None if self.leads_to_a_file(str(collection_path)) else True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        # The suite's `include` can name a module that python_files does not match.
        is_module = file_path.suffix == ".py" and file_path.name not in ("__init__.py", "conftest.py")
        if not outcome.excinfo and not outcome.get_result() and is_module and str(file_path) in self.files:
            outcome.force_result([parent.ihook.pytest_pycollect_makemodule(module_path=file_path, parent=parent)])

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_skip_unwanted(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        return collected_nothing(collector) if is_file(collector) and str(collector.path) not in self.files else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        file = None if isinstance(collector, pytest.Package) else self.files.get(str(collector.path))
        if file:
            report.progress("load " + file)
            report.event("load", file=file)
        began = report.now()
        outcome = yield
        if outcome.excinfo:
            return
        if not outcome.get_result().passed:
            self.not_collected(collector, outcome.get_result(), file)
        if file:
            report.event("loaded", file=file, seconds=report.now() - began)

    def not_collected(self, collector: pytest.Collector, result: pytest.CollectReport, file: str | None) -> None:
        if isinstance(collector, pytest.Session) and len(self.files) > 1:
            self.collected = False
            report.event("fault", reason="load-error", message=result.longreprtext)
            return
        folder = str(collector.path).removesuffix("/__init__.py") + "/"
        whole = isinstance(collector, pytest.Session)
        for name in [file] if file else [name for path, name in self.files.items() if whole or path.startswith(folder)]:
            if result.failed:
                report.progress("fail " + name)
                report.event("fault", file=name, reason="load-error", message=result.longreprtext)
            elif self.part == 1:
                report.event(
                    "test", file=name, name=collector.nodeid.partition("::")[2] or "(module)", status="skipped"
                )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.collecting = False
        bytecode.close()
        turns: dict[str, list[pytest.Item]] = {path: [] for path in self.files}
        for item in session.items:
            turns.get(str(item.path), []).append(item)
        turns = {path: self.own_part(self.files[path], items) for path, items in turns.items() if self.collected}
        session.items[:] = [item for items in turns.values() for item in items]
        # Before any test runs, since tests change their parameters.
        cases = {item: fingerprint(item, TREE) for item in session.items}
        following = iter([*session.items[1:], None])
        for path, items in turns.items():
            if report.asked_to_yield():
                self.yielded = True
                self.tear_down(session)
                break
            file, began = self.files[path], report.now()
            report.progress("start " + file)
            report.event("start", file=file)
            for item in items:
                self.run(file, item, cases[item], next(following))
            report.event("end", file=file, seconds=report.now() - began)
        return True

    def own_part(self, file: str, items: list[pytest.Item]) -> list[pytest.Item]:
        """Deals top-level functions and classes out by name, which no shuffling plugin changes."""
        if self.parts == 1:
            return items
        tops = [name_of(item).partition("[")[0].partition("::")[0] for item in items]
        deck = sorted(set(tops))
        report.event("deal", file=file, name=" ".join(deck))
        mine = set(deck[self.part - 1 :: self.parts])
        return [item for item, top in zip(items, tops) if top in mine]

    def run(self, file: str, item: pytest.Item, case: str, following: pytest.Item | None) -> None:
        name = name_of(item)
        report.event("run", file=file, name=name)
        self.reports, self.own_teardown_failed = [], False
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        own = [r for r in self.reports if not (r.failed and self.part_name(name, r))]
        parts = [r for r in self.reports if r.failed and self.part_name(name, r)]
        # Pytest fails a test for its subtests, with a bare sentence in the place of a traceback.
        if any(map(is_subtest, parts)):
            own = [r for r in own if not (r.failed and str(r.longrepr).startswith("contains "))]
        if any(r.failed for r in self.reports):
            report.progress("fail " + file)

        def send(whole: str, **fields: str | bool) -> None:
            if case and whole.startswith(name):
                fields["case"] = case if whole == name else digest(case + whole[len(name) :])
            report.event("test", file=file, name=whole, **fields)

        if failures := [r.longreprtext for r in own if r.failed]:
            send(name, status="failed", message="\n\n".join(failures))
        elif any(r.passed and r.when == "call" for r in own):
            retried = any(str(r.outcome) in ("rerun", "retried") for r in own)
            send(name, status="passed", retried=retried)
        elif any(r.skipped for r in own):
            send(name, status="skipped")
        elif any(map(is_subtest, parts)):
            send(name, status="passed")
        for part in parts:
            send(self.part_name(name, part), status="failed", message=part.longreprtext)

    def part_name(self, test: str, result: pytest.TestReport) -> str:
        """Names a subtest or a teardown. Under the test's name, an old failure of one would excuse a new one of another."""
        if is_subtest(result):
            title = str(result.head_line).removeprefix(result.location[2]).strip()
            return f"{test} > {ADDRESS.sub('', title)}"
        if result.when != "teardown":
            return ""
        # A wider fixture ends after whichever test happens to be the last.
        return f"{test} > (teardown)" if self.own_teardown_failed else "(teardown)"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        finalizers = item.session._setupstate.stack.get(item, ([], None))[0]
        finalizers[:] = map(self.watched, finalizers)

    def watched(self, finalizer: Callable[[], object]) -> Callable[[], None]:
        def finalize() -> None:
            __tracebackhide__ = True
            try:
                finalizer()
            except BaseException:
                self.own_teardown_failed = True
                raise

        return finalize

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    def tear_down(self, session: pytest.Session) -> None:
        """Ends the fixtures that were kept for the next file."""
        try:
            session._setupstate.teardown_exact(None)
        except (Exception, pytest.fail.Exception):  # noqa: BLE001 (a fixture can raise anything)
            report.event("fault", message=str(pytest.ExceptionInfo.from_current().getrepr(style="short")))

    def pytest_unconfigure(self) -> None:
        report.event("done", yielded=self.yielded)


def is_subtest(result: pytest.TestReport) -> bool:
    return type(result).__name__.lower() == "subtestreport"


def name_of(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[2] or item.name


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    report.progress(f"version pytest {pytest.__version__} on Python {sys.version_info[0]}.{sys.version_info[1]}")
    for options in (config.option, config.known_args_namespace):
        vars(options).update({name: value for name, value in OVERRIDES.items() if hasattr(options, name)})
    # First in the list, so that the project's own filters overrule it.
    config.getini("filterwarnings").insert(0, "error::pytest.PytestUnhandledThreadExceptionWarning")
    config.pluginmanager.register(Lister() if os.environ["SHARDGATE_PYTEST_MODE"] == "list" else Runner())
    outcome = yield
    if not outcome.excinfo and outcome.get_result() == pytest.ExitCode.NO_TESTS_COLLECTED:
        outcome.force_result(pytest.ExitCode.OK)
