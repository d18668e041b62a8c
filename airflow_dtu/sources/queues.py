"""A RabbitMQ queue. Its messages stay in it until they are acknowledged in a later visit."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import sqlalchemy as sa

from airflow_dtu.errors import JobError, StepError, TransientError

SCHEMES = ("amqp", "amqps", "rabbitmq")
PATIENCE_SECONDS = 10
"""For a message that was counted. Another consumer may have taken it."""


class Queue:
    """Reads and acknowledges the messages that are waiting when it is asked."""

    def __init__(self, url: sa.URL, name: str) -> None:
        if url.drivername not in SCHEMES:
            raise JobError(f"the queue {name} needs a connection of the type amqp or amqps.")
        self._url, self._name = url, name
        self.label = f"queue {name}"

    def _parameters(self) -> Any:
        import pika

        url, options = self._url, dict[str, Any]()
        if url.username:
            options["credentials"] = pika.PlainCredentials(url.username, url.password or "")
        if url.drivername == "amqps":
            authority = url.query.get("cafile")
            context = ssl.create_default_context(cafile=str(authority) if authority else None)
            options["ssl_options"] = pika.SSLOptions(context, url.host)
        options |= {"port": url.port} if url.port else {}
        return pika.ConnectionParameters(
            url.host or "localhost", virtual_host=url.database or "/", **options
        )

    @contextmanager
    def _channel(self) -> Iterator[tuple[Any, int]]:
        """With the number of waiting messages."""
        try:
            import pika
            from pika import exceptions
        except ImportError:
            raise JobError("a queue needs the extra: install airflow-dtu[rabbitmq].") from None
        where, connection = f"{self.label} on {self._url.host}", None
        try:
            connection = pika.BlockingConnection(self._parameters())
            channel = connection.channel()
            yield channel, channel.queue_declare(self._name, passive=True).method.message_count or 0
        except exceptions.ChannelClosedByBroker as error:
            raise StepError(f"{where}: {error.reply_text}") from None
        except (exceptions.AMQPError, OSError) as error:
            raise TransientError(f"cannot read {where}: {error!r}") from None
        finally:
            with suppress(exceptions.AMQPError):
                if connection:
                    connection.close()

    def _deliveries(self, channel: Any, count: int) -> Iterator[tuple[int, bytes]]:
        deliveries = channel.consume(self._name, inactivity_timeout=PATIENCE_SECONDS)
        for method, _, body in islice(deliveries, count):
            if method is None:
                return
            yield method.delivery_tag, body

    def count(self) -> int:
        with self._channel() as (_, count):
            return count

    @contextmanager
    def messages(self) -> Iterator[Iterator[bytes]]:
        with self._channel() as (channel, count):
            yield (body for _, body in self._deliveries(channel, count))

    def acknowledge(self, is_done: Callable[[bytes], bool], most: int) -> int:
        """Takes up to so many messages off the queue, and gives how many."""
        done, last = 0, None
        with self._channel() as (channel, count):
            for place, (tag, body) in enumerate(self._deliveries(channel, count)):
                if not is_done(body):
                    continue
                if done == place:  # one answer serves all up to the first that stays
                    last = tag
                else:
                    channel.basic_ack(tag)
                if (done := done + 1) == most:
                    break
            if last is not None:
                channel.basic_ack(last, multiple=True)
        return done
