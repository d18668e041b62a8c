"""An OpenSSH server of the tests' own, on loopback, that serves only SFTP."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support.postgres import free_port
from tests.support.processes import until


def find_program():
    return shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class SftpServer:
    def __init__(self, program, folder):
        self._folder, self.port = folder, free_port()
        for name in ("host", "user", "stranger"):
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(command, check=True)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # the server insists on it
        options = [
            f"ListenAddress=127.0.0.1:{self.port}",
            f"HostKey={folder / 'host'}",
            f"AuthorizedKeysFile={folder / 'user.pub'}",
            "PidFile=none",
            "StrictModes=no",
            "PasswordAuthentication=no",
            "KbdInteractiveAuthentication=no",
            "UsePAM=yes" if os.geteuid() == 0 else "UsePAM=no",
            "DisableForwarding=yes",
            "Subsystem=sftp internal-sftp",
            "ForceCommand=internal-sftp",
        ]
        command = [program, "-D", "-E", folder / "log", "-f", os.devnull]
        self._process = subprocess.Popen([*command, *(f"-o{each}" for each in options)])
        until(self._is_up)

    def _is_up(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def public_key(self, name):
        return (self._folder / f"{name}.pub").read_text()

    def connection(self, **extras):
        """An Airflow connection. An extra that is None is left out."""
        extra = {
            "private_key": (self._folder / "user").read_text(),
            "host_key": self.public_key("host"),
            "look_for_keys": "false",
        }
        return {
            "conn_type": "sftp",
            "host": "127.0.0.1",
            "port": self.port,
            "login": getpass.getuser(),
            "extra": {name: value for name, value in (extra | extras).items() if value},
        }

    def logins(self):
        return (self._folder / "log").read_text().count("Accepted publickey")

    def stop(self):
        self._process.terminate()
        self._process.wait()
