"""A RabbitMQ server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pika
import psutil

from tests.support.postgres import free_port

PATIENCE_SECONDS = 90


def find_program():
    program = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")
    return program if program.exists() and shutil.which("epmd") else None


class RabbitMq:
    def __init__(self, program):
        self._folder = folder = Path(tempfile.mkdtemp(prefix="dtu-rabbitmq-"))
        self.port = free_port()
        self.url = f"amqp://127.0.0.1:{self.port}"
        (folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{self.port}\n")
        own = {
            "HOME": folder,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": free_port(),
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_LOG_BASE": folder,
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_NODENAME": "dtu@localhost",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
        }
        options = {"env": os.environ | {name: str(value) for name, value in own.items()}}
        options |= {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        # Erlang would start its port mapper as a daemon, which nothing ends.
        self._processes = [psutil.Popen([each], **options) for each in ("epmd", program)]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._is_up():
            if time.monotonic() > deadline:
                self.remove()
                raise TimeoutError("RabbitMQ has not started")
            time.sleep(0.3)

    def _is_up(self):
        with suppress(pika.exceptions.AMQPError), self._channel():
            return True
        return False

    @contextmanager
    def _channel(self):
        with pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", self.port)) as own:
            yield own.channel()

    def send(self, queue, bodies):
        with self._channel() as channel:
            channel.queue_declare(queue, durable=True)
            for body in bodies:
                channel.basic_publish("", queue, body)

    def count(self, queue):
        with self._channel() as channel:
            while (found := channel.queue_declare(queue, passive=True).method).consumer_count:
                time.sleep(0.05)  # a killed one still holds its messages
            return found.message_count

    def remove(self):
        family = [p for each in self._processes for p in (*each.children(recursive=True), each)]
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        for process in self._processes:
            process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
