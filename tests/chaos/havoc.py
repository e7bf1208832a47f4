"""Kill and pause the bot's processes and its Redis, and restart them as a service manager would."""

import asyncio
import signal
from collections import Counter

from tests.fakes.slack import LOST, RATE_LIMITED

SERVE, WORKER = ("serve", "--no-worker"), ("worker",)
PAST_THE_LEASE_S = 9


class Havoc:
    def __init__(self, cluster, random, *, servers, workers, spared):
        self.faults = Counter()
        self.crashes = []  # The log of each process that ended of itself, after it had started.
        self._cluster, self._random = cluster, random
        self._roles = [SERVE] * servers + [WORKER] * workers
        self._processes = [cluster.spawn(*role) for role in self._roles]
        self._harmed, self._spared = set(), spared
        self._redis_down = False

    async def ready(self):
        for role, process in zip(self._roles, self._processes, strict=True):
            await process.says(_greeting(role))

    async def restart_the_dead(self):
        while True:
            for index, (role, process) in enumerate(zip(self._roles, self._processes, strict=True)):
                if process.status is not None:
                    if process not in self._harmed and _greeting(role) in process.log.read_text():
                        self.crashes.append(f"{process.log.name}, with status {process.status}")
                    self._processes[index] = self._cluster.spawn(*role)
            await asyncio.sleep(0.5)

    async def strike(self, every_s, done):
        """Faults come from a shuffled deck, so that even a short run meets each kind."""
        deck = []
        async with asyncio.TaskGroup() as strikes:
            while not done.is_set():
                if not deck:
                    deck = [
                        *[lambda: self._end(SERVE, signal.SIGKILL)] * 2,
                        lambda: self._end(WORKER, signal.SIGKILL),
                        lambda: self._end(self._random.choice([SERVE, WORKER]), signal.SIGTERM),
                        lambda: self._pause(SERVE),
                        lambda: self._pause(WORKER),
                        self._restart_redis,
                    ]
                    self._random.shuffle(deck)
                await asyncio.sleep(self._random.uniform(0.5, 1.5) * every_s)
                strikes.create_task(deck.pop()())

    def slack_fault(self, method, arguments):
        fault = self._random.choices([None, RATE_LIMITED, LOST], [96, 1, 3])[0]
        if fault:
            self.faults["lost Slack responses" if fault == LOST else "429s"] += 1
        return fault

    def _victim(self, role):
        """One that is at work, if any is: there is nothing to learn from killing one that is loading."""
        found = [p for r, p in zip(self._roles, self._processes, strict=True) if r == role]
        fit = [p for p in found if p not in self._harmed and _greeting(role) in p.log.read_text()]
        victim = self._random.choice(fit) if len(fit) > self._spared else None
        self._harmed.add(victim)
        return victim

    async def _end(self, role, number):
        if victim := self._victim(role):
            self.faults[f"{number.name} of {role[0]}"] += 1
            victim.send(number)

    async def _pause(self, role):
        if victim := self._victim(role):
            self.faults[f"pauses of {role[0]}"] += 1
            victim.send(signal.SIGSTOP)
            await asyncio.sleep(self._random.uniform(4, PAST_THE_LEASE_S + 3))
            victim.send(signal.SIGCONT)
            self._harmed.discard(victim)

    async def _restart_redis(self):
        if not self._redis_down:
            self._redis_down = True
            self.faults["SIGKILL of Redis"] += 1
            await self._cluster.redis.kill()
            await asyncio.sleep(self._random.choice([0, 1, 3, PAST_THE_LEASE_S]))
            await self._cluster.redis.start()
            self._redis_down = False


def _greeting(role):
    return "serving" if role == SERVE else "worker ready"
