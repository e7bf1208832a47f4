"""Redis, and everything that is kept in it."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from redis import AuthenticationError, RedisError
from redis.asyncio import Redis

from bot.agent.items import Conversation
from bot.config import Settings
from bot.errors import SetupError
from bot.store.audit import Audit
from bot.store.budgets import Budgets
from bot.store.catalog import Catalog
from bot.store.connection import connect
from bot.store.conversations import Conversations
from bot.store.embedded import embedded_redis
from bot.store.files import Files
from bot.store.memories import Memories
from bot.store.schedules import Schedules
from bot.store.shared import Shared
from bot.store.usage import Ledger
from bot.workers.engine import IN_PROCESS, Queue, open_queue


class Stores:
    def __init__(self, redis: Redis, turn_queue: Queue, tool_queue: Queue, settings: Settings) -> None:
        async def wake(conversation: Conversation, cause: str) -> None:
            await turn_queue.add("wake", str(conversation), key=f"{conversation}:{cause}")

        self.redis, self.turn_queue, self.tool_queue = redis, turn_queue, tool_queue
        self.conversations = Conversations(redis, settings.retention_days, wake)
        self.files = Files(redis, settings.retention_days)
        self.schedules = Schedules(redis, turn_queue)
        self.audit, self.budgets, self.catalog = Audit(redis), Budgets(redis), Catalog(redis)
        self.ledger, self.memories = Ledger(redis), Memories(redis)
        self.action_tokens = Shared(redis, "action-token", ttl_s=3600)
        self.heard = Shared(redis, "heard", ttl_s=settings.retention_days * 86_400)


@asynccontextmanager
async def open_stores(settings: Settings, *, own_queues: bool = False) -> AsyncIterator[Stores]:
    """With `own_queues`, the work that this process starts stays in this process."""
    async with AsyncExitStack() as stack:
        if settings.redis_url:
            url = settings.redis_url.get_secret_value()
            await _check(url)
        else:
            url = await stack.enter_async_context(embedded_redis(settings.data_dir))
        redis = await stack.enter_async_context(connect(url))
        turn_queue = await stack.enter_async_context(open_queue(IN_PROCESS if own_queues else url, "turns"))
        tool_queue = await stack.enter_async_context(open_queue(IN_PROCESS if own_queues else url, "tools"))
        yield Stores(redis, turn_queue, tool_queue, settings)


async def _check(url: str) -> None:
    """With a plain client, since the usual one would wait for the server to come back."""
    try:
        async with Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5) as redis:
            await redis.ping()
    except (ValueError, TypeError):
        raise SetupError(
            "REDIS_URL is not a Redis URL. Write it like redis://:password@host:6379/0."
        ) from None
    except AuthenticationError:
        raise SetupError(
            "REDIS_URL: Redis refused the password. Write it like redis://:password@host."
        ) from None
    except RedisError as error:
        raise SetupError(
            f"REDIS_URL: Redis does not answer ({type(error).__name__}). "
            "Start it, or unset REDIS_URL to use the embedded one."
        ) from None
