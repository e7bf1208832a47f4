"""A model whose answers name the questions that they answer, so that a thread can be checked exactly."""

import json
import re
from collections import Counter

from tests.fakes.model import Reply, fails, says

QUESTION = re.compile(r"\bq\d+\b")
ANSWERED = re.compile(r"\bre_(q\d+)\b")
ANSWER = re.compile(r"begin(\d+) .*?\bend\1\b")


class Oracle:
    def __init__(self, random, folder):
        self.answers = {}  # Each whole text, by its number.
        self.errands = {}  # The tool that a question needs, if any.
        self.faults = Counter()
        self.fault_rate = 0
        self._random, self._folder = random, folder

    def respond(self, asked):
        answered = ANSWERED.findall(" ".join(asked.assistant_texts))
        questions = [id for id in QUESTION.findall(" ".join(asked.user_texts)) if id not in answered]
        history = json.dumps(asked.entries)
        errands = [
            (self.errands[id], {"path": str(self.trace(id)), "seconds": self._random.uniform(0, 3)})
            for id in questions
            if id in self.errands and f"{id}.trace" not in history
        ]
        reply = Reply(calls=errands) if errands else self._answer(questions)
        if self._random.random() < self.fault_rate:
            reply.fault = self._random.choice(["drop", "end", "stall", 429, 503])
            self.faults["broken model streams" if isinstance(reply.fault, str) else "model errors"] += 1
        return fails(reply.fault) if isinstance(reply.fault, int) else reply

    def trace(self, id):
        return self._folder / f"{id}.trace"

    def _answer(self, questions):
        number = len(self.answers)
        words = 3000 if self._random.random() < 0.02 else self._random.randrange(5, 120)  # Some need pages.
        body = [*(f"re_{id}" for id in questions), *(f"w{index}" for index in range(words))]
        text = self.answers[number] = " ".join([f"begin{number}", *body, f"end{number}"])
        return says(text, tokens_per_s=max(40, words / 3), first_token_s=self._random.uniform(0, 0.5))
