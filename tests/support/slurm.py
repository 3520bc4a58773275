"""A private Slurm of two nodes, which listens on the loopback address alone.

Each node has two CPUs, to which Slurm binds its jobs, and two files that stand for GPUs.
"""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from support.toy import eventually

PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
GresTypes=gpu
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2 Gres=gpu:2
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 Gres=gpu:2
PartitionName=usual Nodes=one,two Default=YES PriorityTier=1
PartitionName=urgent Nodes=one,two PriorityTier=2
"""


class Cluster:
    def __init__(self, folder):
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}

    def ask(self, *command):
        environment = os.environ | self.environment
        done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd="/")
        return done.stdout.split()

    def jobs(self, *filters):
        return self.ask("squeue", "--noheader", "--format=%i", *filters)

    def cancel_all(self):
        self.ask("scancel", f"--user={os.getuid()}")
        eventually(lambda: not self.jobs(), 60)

    @contextmanager
    def hung(self):
        """Requests time out, and the controller handles them afterwards all the same."""
        self.controller.suspend()
        try:
            yield
        finally:
            self.controller.resume()


@contextmanager
def private_cluster():
    if not all(shutil.which(name, path=PATH) for name in ("slurmctld", "slurmd", "munged")):
        pytest.skip("Slurm is not installed")
    host = socket.gethostname()
    if socket.gethostbyname(host) != "127.0.0.1":  # Slurm binds to the address of that name
        pytest.skip("this machine's name is not that of 127.0.0.1")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))  # a socket needs a short path
        folder.chmod(0o755)
        cluster = Cluster(folder)
        text = CONFIGURATION.format(
            folder=folder, host=host.partition(".")[0], user=getpass.getuser(), ports=free_ports()
        )
        (folder / "slurm.conf").write_text(text)
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null,/dev/zero\n")
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(64))

        def daemon(name, *arguments):
            log = stack.enter_context((folder / "daemons.log").open("a"))
            command = [shutil.which(name, path=PATH), *arguments]
            environment = os.environ | cluster.environment
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, cwd=folder)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return psutil.Process(process.pid)

        files = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        daemon("munged", "--foreground", *(f"--{k}={folder / name}" for k, name in files.items()))
        eventually((folder / "munge.socket").exists, 30)
        cluster.controller = daemon("slurmctld", "-D")
        daemons = [cluster.controller]
        for node in ("one", "two"):
            (folder / node).mkdir()
            daemons.append(daemon("slurmd", "-D", "-N", node))
        eventually(lambda: cluster.ask("sinfo", "-hN", "-p", "usual", "-o%t") == ["idle"] * 2, 60)
        sockets = [each for process in daemons for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        try:
            yield cluster
        finally:
            cluster.cancel_all()


def wrap(study, command, script):
    """Put lines of shell in the place of one of Slurm's commands, which they have as `$real`."""
    folder = study.folder.with_name("bin")
    folder.mkdir(exist_ok=True)
    (folder / command).write_text(f"#!/bin/bash\nreal={shutil.which(command)}\n{script}\n")
    (folder / command).chmod(0o755)
    study.environment["PATH"] = f"{folder}{os.pathsep}{study.environment['PATH']}"


def free_ports():
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        return [server.getsockname()[1] for server in servers]
