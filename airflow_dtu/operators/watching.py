"""A queue as an Airflow asset, which is updated while messages are waiting."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from airflow.sdk import Asset, AssetWatcher
from airflow.triggers.base import BaseEventTrigger, TriggerEvent

from airflow_dtu.database.adapters import parse_url
from airflow_dtu.hooks.connections import connection_url
from airflow_dtu.operators.assets import asset_uri
from airflow_dtu.sources.queues import Queue


class QueueTrigger(BaseEventTrigger):
    """Fires when a queue has waiting messages. It takes none of them."""

    def __init__(self, *, datasource: str, name: str, seconds: float) -> None:
        """`datasource` is the id of a connection, or a URL."""
        super().__init__()  # type: ignore[no-untyped-call]
        self._datasource, self._name, self._seconds = datasource, name, seconds

    def serialize(self) -> tuple[str, dict[str, Any]]:
        own = {"datasource": self._datasource, "name": self._name, "seconds": self._seconds}
        return f"{__name__}.{type(self).__name__}", own

    def _count(self) -> int:
        target = self._datasource
        url = parse_url(target, Path()) if "://" in target else connection_url(target)
        return Queue(url, self._name).count()

    async def run(self) -> AsyncIterator[TriggerEvent]:
        count = 0
        while not count:
            await asyncio.sleep(self._seconds)  # first, as Airflow starts it again once it fires
            count = await asyncio.to_thread(self._count)
        yield TriggerEvent({"messages": count})


def watched_queue(datasource: str, name: str, seconds: float) -> Asset:
    trigger = QueueTrigger(datasource=datasource, name=name, seconds=seconds)
    uri = asset_uri(datasource, f"queue {name}", Path())
    return Asset(uri, watchers=[AssetWatcher(name=f"queue {name}", trigger=trigger)])
