"""What the benchmarks and the chaos test share: a built shardgate, hosts behind a bastion, and suites."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent


def call(*command: object, cwd: Path | None = None) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True, stdout=subprocess.PIPE, cwd=cwd).stdout


@dataclass
class Gate:
    seconds: float
    status: int
    verdict: dict[str, Any]
    stderr: str
    peak_mib: float
    cpu_seconds: float

    def files(self, finding: str) -> list[str]:
        return sorted({entry["file"] for entry in self.verdict.get(finding, [])})

    def agrees(self, truth: dict[str, Any]) -> bool:
        return (
            self.status == (1 if truth["introduced"] else 0)
            and all(self.files(finding) == truth.get(finding, []) for finding in ("introduced", "preexisting", "flaky", "unmeasured"))
            and self.verdict["counts"]["files"] == len(truth["seconds"])
        )


class Running:
    """A shardgate command that prints a verdict."""

    def __init__(self, command: list[str], repo: Path, env: dict[str, str]) -> None:
        self.stdout, self.stderr = tempfile.TemporaryFile("w+"), tempfile.TemporaryFile("w+")
        self.began = time.monotonic()
        self.process = subprocess.Popen(command, cwd=repo, env=env, stdin=subprocess.DEVNULL, stdout=self.stdout, stderr=self.stderr)

    def finish(self) -> Gate:
        peak = ticks = 0
        while self.process.poll() is None:
            with contextlib.suppress(OSError, IndexError):
                peak = int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
                ticks = sum(map(int, Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]))
            time.sleep(0.02)
        seconds = time.monotonic() - self.began
        with self.stdout, self.stderr:
            self.stdout.seek(0)
            self.stderr.seek(0)
            verdict = json.loads(self.stdout.read() or "{}")
            return Gate(seconds, self.process.returncode, verdict, self.stderr.read(), peak / 1024, ticks / os.sysconf("SC_CLK_TCK"))


class Lab:
    def __init__(self, scratch: Path, hosts: int, slots: int) -> None:
        self.scratch, self.dir, self.slots = scratch, scratch / "lab", slots
        self.hosts = [f"h{number}" for number in range(1, hosts + 1)]
        self.binary, self.ledger, self.config = scratch / "shardgate", scratch / "ledger", scratch / "shardgate.toml"

    def sshlab(self, verb: str, *arguments: object) -> str:
        return call(HERE / "sshlab", verb, self.dir, *arguments)

    def configure(self, suite: str) -> None:
        """Lab hosts share one load average, so admission is off."""
        hosts = "".join(f'[[host]]\nname = "{host}"\nslots = {self.slots}\nmax_load = 0\n' for host in self.hosts)
        self.config.write_text(f'[[suite]]\n{suite}\n[ssh]\nconfig = "{self.dir}/ssh_config"\n{hosts}')

    def suite(self, shape: str, seed: int) -> tuple[Path, dict[str, Any]]:
        repo = self.scratch / f"{shape}-{seed}"
        if not repo.exists():
            call(HERE / "mksuite", repo, shape, seed)
        return repo, json.loads(Path(f"{repo}.json").read_text())

    def forget(self) -> None:
        """Leaves no timings, and cold hosts."""
        for folder in (self.ledger, *self.dir.glob("*/home/gate/.cache")):
            shutil.rmtree(folder, ignore_errors=True)

    def environment(self) -> dict[str, str]:
        return os.environ | {"SHARDGATE_CONFIG": str(self.config), "SHARDGATE_LEDGER": str(self.ledger)}

    def start(self, repo: Path, *arguments: str) -> Running:
        return Running([str(self.binary), *arguments, "--json"], repo, self.environment())

    def gate(self, repo: Path, *arguments: str) -> Gate:
        return self.start(repo, "run", *arguments).finish()


@contextlib.contextmanager
def running_lab(hosts: int, slots: int, rtt_ms: int, keep: bool = False) -> Iterator[Lab]:
    if os.geteuid() != 0:
        raise SystemExit("the lab makes namespaces, which needs root")
    call(HERE.parent / "install-tools", "go", "bench")
    lab = Lab(Path(tempfile.mkdtemp(prefix="shardgate-lab-", dir="/tmp")), hosts, slots)
    try:
        call(HERE.parent / "shardgate", "version")
        shutil.copy(HERE.parent.parent / "shardgate", lab.binary)
        lab.sshlab("up", hosts, rtt_ms)
        yield lab
    finally:
        lab.sshlab("down")
        if keep:
            print(f"kept {lab.scratch}")
        else:
            shutil.rmtree(lab.scratch, ignore_errors=True)
