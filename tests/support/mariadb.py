"""A MariaDB server of the tests' own, on loopback: the stand-in for "any other database"."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from tests.support.databases import Database
from tests.support.postgres import free_port


def find_programs():
    path = f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin"
    found = [shutil.which(name, path=path) for name in ("mariadb-install-db", "mariadbd")]
    return found if all(found) else None


class MariaDbServer:
    def __init__(self, programs):
        install, server = programs
        self._folder = Path(tempfile.mkdtemp(prefix="dtu-mariadb-"))
        self.port = free_port()
        options = ["--no-defaults", f"--datadir={self._folder}", f"--user={getpass.getuser()}"]
        no_password = "--auth-root-authentication-method=normal"
        subprocess.run([install, *options, no_password], check=True, capture_output=True)
        listening = [f"--port={self.port}", "--bind-address=127.0.0.1", "--socket=socket"]
        self._process = subprocess.Popen([server, *options, *listening], stderr=subprocess.DEVNULL)

    def connect(self):
        import pymysql

        for tries_left in range(300, -1, -1):
            try:
                return pymysql.connect(
                    host="127.0.0.1", port=self.port, user="root", autocommit=True
                )
            except pymysql.OperationalError:
                if not tries_left:
                    raise
                time.sleep(0.1)
        return None

    def remove(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


class MariaDb(Database):
    dialect = "mariadb"
    spellings = ((r"\bTIMESTAMP\b", "DATETIME(6)"),)

    def __init__(self, server):
        name = f"test_{uuid.uuid4().hex}"
        self.connection = server.connect()
        self.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4;\nUSE {name}")
        self.target = f"mysql+pymysql://root@127.0.0.1:{server.port}/{name}"

    def tables(self):
        return self.column("SHOW TABLES")
