"""Several hosts on one machine, made of Linux namespaces. Needs root, util-linux and iproute2.

The hosts share a bridge that has no route out. Each has its own processes, /tmp and /dev/shm, and
sees the machine's root file system read-only, so nothing passes between them but packets.

No namespace has a name, and a host's first process exits when its standard input closes. So the
kernel removes every host, with all that runs on it, even if the test's process is killed.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import psutil

NAMESPACES = ["--net", "--mount", "--pid", "--uts"]
SUBNET = "10.77.0"
INSTALLED = [Path(__file__).parents[2], Path(sys.prefix), Path(sys.base_prefix)]


class Host:
    def __init__(self, name, disk, address):
        self.name, self.disk, self.address = name, disk, address  # `disk` is its /tmp
        self.environment = {}
        self._commands = []
        disk.mkdir()
        (disk / "hosts").write_text(f"127.0.0.1 localhost\n{address} {name}\n")
        (disk / "resolv.conf").write_text("nameserver 127.0.0.1\n")  # so no other name resolves
        self._unshare = subprocess.Popen(
            ["unshare", *NAMESPACES, "--kill-child", "--mount-proc", "sh", "-ec", self._boot()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._unshare.stdout.readline() == b"up\n", f"{name} did not start"
        [self._init] = psutil.Process(self._unshare.pid).children()

    def _boot(self):
        names = ("hosts", "resolv.conf")
        steps = [["mount", "--bind", self.disk / name, f"/etc/{name}"] for name in names]
        for folder in INSTALLED:
            if folder.is_relative_to("/tmp"):  # the disk would hide it
                inside = self.disk / folder.relative_to("/tmp")
                steps += [["mkdir", "-p", inside], ["mount", "--bind", "-o", "ro", folder, inside]]
        steps += [
            ["mount", "--rbind", self.disk, "/tmp"],
            ["mount", "-t", "tmpfs", "shm", "/dev/shm"],
            ["mount", "-o", "remount,bind,ro", "/"],
            ["hostname", self.name],
            ["ip", "link", "set", "lo", "up"],
            ["echo", "up"],
            ["cat"],  # not by `exec`: the shell stays to reap orphans
            ["exit"],
        ]
        return "\n".join(shlex.join(map(str, step)) for step in steps)

    @property
    def pid(self):
        return self._init.pid

    def start(self, *command, env=(), **options):
        folders = dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR", "XDG_CACHE_HOME"), "/tmp")
        process = subprocess.Popen(
            ["nsenter", f"--target={self.pid}", *NAMESPACES, "--wdns=/tmp", *map(str, command)],
            env=os.environ | folders | self.environment | dict(env),
            stdin=subprocess.DEVNULL,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )
        self._commands.append(process)
        return process

    def serve(self, name, *command, env=()):
        """Starts a command that keeps running. Its output goes to `<name>.log` on the disk."""
        with open(self.disk / f"{name}.log", "w") as log:
            return self.start(*command, env=env, stdout=log, stderr=log)

    def run(self, *command):
        process = self.start(*command)
        out, err = process.communicate(timeout=120)
        assert process.returncode == 0, f"{self.name}: {command}: {err}"
        return out

    def runs(self, title):
        """Whether one of its processes has this in its command line."""
        return title in "\n".join(map(_command_line, Path(f"/proc/{self.pid}/root/proc").iterdir()))

    def close(self):
        self._unshare.stdin.close()
        self._unshare.wait(60)
        self._unshare.stdout.close()
        for process in self._commands:
            process.wait(60)


def _command_line(folder):
    try:
        return (folder / "cmdline").read_text() if folder.name.isdigit() else ""
    except OSError:  # it has ended
        return ""


class Network:
    def __init__(self, folder):
        self._folder, self._hosts = folder, []

    def __enter__(self):
        self._switch = self._boot("switch")
        self._switch.run("ip", "link", "add", "name", "lan", "up", "type", "bridge")
        return self

    def __exit__(self, *_):
        for host in reversed(self._hosts):
            host.close()

    def _boot(self, name):
        self._hosts.append(Host(name, self._folder / name, f"{SUBNET}.{len(self._hosts)}"))
        return self._hosts[-1]

    def add(self, name):
        host = self._boot(name)
        # Only the machine's own view of the process ids includes both hosts.
        ends = f"name {name} netns {self._switch.pid} type veth peer name eth0 netns {host.pid}"
        subprocess.run(["ip", "link", "add", *ends.split()], check=True)
        self.connect(host)
        host.run("ip", "address", "add", f"{host.address}/24", "dev", "eth0")
        host.run("ip", "link", "set", "eth0", "up")
        [route] = host.run("ip", "route").splitlines()
        assert route.startswith(f"{SUBNET}.0/24"), f"{name} has a route out: {route}"
        return host

    def connect(self, host):
        self._switch.run("ip", "link", "set", "dev", host.name, "master", "lan", "up")

    def cut_off(self, host):
        """Its packets are dropped, and neither side is told."""
        self._switch.run("ip", "link", "set", "dev", host.name, "nomaster")
