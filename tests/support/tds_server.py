"""A server on loopback that speaks as much of SQL Server's protocol as a login needs.

It notes how the login and the first statements reach it. See Microsoft's [MS-TDS].
"""

import socket
import ssl
import struct
import subprocess
import threading
from contextlib import suppress

BATCH, REPLY, ATTENTION, LOGIN, PRELOGIN = 1, 4, 6, 16, 18
LOGIN_ONLY, ENCRYPTED, UNSUPPORTED = 0, 1, 2
_PLACE_OF_LANGUAGE = 64


def certificate(folder, name, host):
    """A self-signed certificate, with its key beside it."""
    path = folder / f"{name}.pem"
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={host}"]
    options += ["-addext", f"subjectAltName=DNS:{host}", "-keyout", path.with_suffix(".key")]
    subprocess.run(["openssl", "req", *options, "-out", path], check=True, capture_output=True)
    return path


def _packet(type_, payload):
    return struct.pack(">BBHHBB", type_, 1, len(payload) + 8, 0, 1, 0) + payload


def _done(status=0):
    return struct.pack("<BHHQ", 0xFD, status, 0, 0)


class _Session:
    def __init__(self, connection):
        self._connection, self.tls = connection, None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

    def _receive(self, size):
        if not (data := self._connection.recv(size)):
            raise ConnectionError
        return data

    def _read(self, size):
        data = b""
        while len(data) < size:
            try:
                data += (self.tls.read if self.tls else self._receive)(size - len(data))
            except ssl.SSLWantReadError:
                self._incoming.write(self._receive(4096))
        return data

    def message(self):
        type_, is_last, size = struct.unpack(">BBH4x", self._read(8))
        payload = self._read(size - 8)
        return type_, payload if is_last & 1 else payload + self.message()[1]

    def reply(self, payload):
        packet = _packet(REPLY, payload)
        if self.tls:
            self.tls.write(packet)
            packet = self._outgoing.read()
        self._connection.sendall(packet)

    def shake_hands(self, context):
        """The handshake travels inside packets. After it, the packets travel inside TLS."""
        tls, is_done = context.wrap_bio(self._incoming, self._outgoing, server_side=True), False
        while not is_done:
            self._incoming.write(self.message()[1])
            with suppress(ssl.SSLWantReadError):
                tls.do_handshake()
                is_done = True
            if answer := self._outgoing.read():
                self._connection.sendall(_packet(PRELOGIN, answer))
        self.tls = tls


class TdsServer:
    """Like SQL Server, it encrypts more than the login only if the client asks for that."""

    def __init__(self, certificate=None):
        self._context = None
        if certificate:
            self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._context.maximum_version = ssl.TLSVersion.TLSv1_2
            self._context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.languages = []
        """For each login that has arrived, the language that it asked for."""
        self.statements = []
        """Each with whether it came encrypted."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as connection, suppress(OSError):
                    self._talk(_Session(connection))

    def _log_in(self, session):
        type_, options = session.message()
        if type_ != PRELOGIN:
            self.languages.append("a login in an older protocol")
            raise ConnectionError
        places = {options[n]: struct.unpack_from(">H", options, n + 1)[0] for n in (0, 5)}
        level = UNSUPPORTED
        if self._context and options[places[1]] != UNSUPPORTED:
            level = ENCRYPTED if options[places[1]] else LOGIN_ONLY
        heads = struct.pack(">BHHBHHBHHB", 0, 16, 6, 1, 22, 1, 4, 23, 1, 0xFF)
        session.reply(heads + bytes([15, 0, 0, 0, 0, 0, level, 0]))
        if level != UNSUPPORTED:
            session.shake_hands(self._context)
        login = session.message()[1]
        start, length = struct.unpack_from("<HH", login, _PLACE_OF_LANGUAGE)
        self.languages.append(login[start : start + 2 * length].decode("utf-16-le"))
        if level == LOGIN_ONLY:
            session.tls = None
        name = "Microsoft SQL Server".encode("utf-16-le")
        welcome = bytes([1, 0x74, 0, 0, 4, len(name) // 2]) + name + bytes([15, 0, 0, 0])
        session.reply(struct.pack("<BH", 0xAD, len(welcome)) + welcome + _done())

    def _talk(self, session):
        self._log_in(session)
        while True:
            type_, payload = session.message()
            sql = payload[struct.unpack_from("<I", payload)[0] :] if type_ == BATCH else b""
            self.statements.append((sql.decode("utf-16-le"), bool(session.tls)))
            if "WAITFOR" not in self.statements[-1][0]:
                session.reply(_done(0x20 if type_ == ATTENTION else 0))

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
