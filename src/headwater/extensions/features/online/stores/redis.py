"""The Redis store, which machines share. Each shelf is a hash; a replacement is filled under another name first."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from headwater.extensions.features.online.stores.base import (
    LOG_LENGTH,
    Cell,
    OnlineStore,
    StoreEdit,
    StoreHead,
)
from headwater.project.errors import HeadwaterError, ProjectError, TransientError
from headwater.state.locks import Locks

log = logging.getLogger("headwater")

_SECONDS_WAITED = 30
# A marker field that no key can equal, since it is not UTF-8. A shelf without it was evicted, and must not be taken
# for empty, so the read drops the stamp and the store is filled again.
_INTACT = b"\xff"
_READ = r"""
if redis.call('hget', KEYS[1], 'stamp') ~= ARGV[1] then return false end
local values = {}
for at = 2, #KEYS do
  local found = redis.call('hmget', KEYS[at], ARGV[at], '\255')
  if not found[2] then redis.call('hdel', KEYS[1], 'stamp') return false end
  values[at - 1] = found[1]
end
return values
"""
_LOG = """
if redis.call('hget', KEYS[1], 'epoch') ~= ARGV[1] then return end
for at = 3, #ARGV do redis.call('rpush', KEYS[2], ARGV[at]) end
redis.call('ltrim', KEYS[2], -ARGV[2], -1)
"""
_LINES_AT_ONCE = 1000


class RedisStore(OnlineStore):
    """An online store in Redis, with all its keys under `prefix`."""

    def __init__(self, url: str, prefix: str, locks: Locks) -> None:
        try:
            import redis
        except ImportError:
            raise HeadwaterError("HEADWATER_ONLINE needs Headwater's `redis` extra. Install it.") from None
        try:
            self._client: Any = redis.Redis.from_url(
                url, socket_timeout=_SECONDS_WAITED, socket_connect_timeout=5
            )
        except ValueError:
            raise ProjectError("HEADWATER_ONLINE is not an address such as redis://HOST:6379/0.") from None
        self.locks, self._errors, self._prefix = locks, redis.exceptions, prefix
        self._head, self._log, self._hashes = (f"{prefix}:{name}" for name in ("head", "log", "hashes"))
        self._reading, self._logging = map(self._client.register_script, (_READ, _LOG))

    def head(self) -> StoreHead | None:
        with self._explained():
            fields = self._client.hmget(self._head, ["stamp", "manifest", "epoch"])
        return StoreHead(*(field.decode() for field in fields)) if fields[0] else None

    def write(self, head: StoreHead, edits: Iterable[StoreEdit], shelves: Collection[str]) -> None:
        with self._explained(), self._client.pipeline() as together:
            together.watch(self._head)
            epoch = together.hget(self._head, "epoch")
            together.multi()
            for edit in edits:
                if edit.whole:
                    together.unlink(self._hash(edit.shelf))
                    together.rename(self._filled(edit, head.stamp), self._hash(edit.shelf))
                else:
                    for batch in edit.batches:
                        _apply(together, self._hash(edit.shelf), batch)
            # This also removes the hashes that a crashed writer left half filled.
            kept = {self._hash(shelf).encode() for shelf in shelves}
            together.unlink(self._hashes, *set(self._client.smembers(self._hashes)) - kept)
            if kept:
                together.sadd(self._hashes, *kept)
            if epoch != head.epoch.encode():
                together.unlink(self._log)
            together.hset(self._head, mapping=vars(head))
            together.execute()

    def scrub(self) -> None:
        with self._explained():
            try:
                state = self._when_idle()
                if state["aof_enabled"]:
                    self._client.bgrewriteaof()
                    self._when_idle("aof_last_bgrewrite_status")
                if state.get("rdb_saves") or any(self._client.config_get("save").values()):
                    self._client.bgsave()
                    self._when_idle("rdb_last_bgsave_status")
            except self._errors.ResponseError as error:
                log.warning("Redis did not rewrite its files, which may still have erased values: %s", error)

    def log(self, epoch: str, lines: Sequence[bytes]) -> None:
        with self._explained():
            for start in range(0, len(lines), _LINES_AT_ONCE):
                some = lines[start : start + _LINES_AT_ONCE]
                self._logging([self._head, self._log], [epoch, LOG_LENGTH, *some])

    def logged(self) -> list[bytes]:
        with self._explained():
            return list(self._client.lrange(self._log, 0, -1))

    def close(self) -> None:
        self._client.close()

    def _read(self, stamp: str, cells: Sequence[Cell]) -> Sequence[bytes | None] | None:
        hashes, keys = [self._hash(shelf) for shelf, _ in cells], [key for _, key in cells]
        with self._explained():
            values: list[bytes | None] | None = self._reading([self._head, *hashes], [stamp, *keys])
        return values

    def _hash(self, shelf: str) -> str:
        return f"{self._prefix}:shelf:{shelf}"

    def _filled(self, edit: StoreEdit, stamp: str) -> str:
        name = f"{self._prefix}:filling:{stamp}:{edit.shelf}"
        self._client.sadd(self._hashes, name)
        self._client.hset(name, _INTACT, b"")
        for batch in edit.batches:
            _apply(self._client, name, batch)
        return name

    def _when_idle(self, outcome: str = "") -> Any:
        deadline = time.monotonic() + 10 * _SECONDS_WAITED
        while time.monotonic() < deadline:
            state = self._client.info("persistence")
            work = ("rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
            if not any(map(state.get, work)):
                if state.get(outcome, "ok") == "ok":
                    return state
                break
            time.sleep(0.02)
        raise TransientError("Redis has not rewritten its files, which may still have erased values.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._errors.RedisError as error:
            # The text of a failed pipeline quotes its command, with the keys in it.
            why = str(error).rpartition("caused error: ")[2].rstrip(".")
            raise TransientError(f"The online store in Redis failed: {why}.") from None


def _apply(client: Any, name: str, batch: Mapping[str, bytes | None]) -> None:
    if values := {key: value for key, value in batch.items() if value is not None}:
        client.hset(name, mapping=values)
    if gone := [key for key in batch if key not in values]:
        client.hdel(name, *gone)
