"""Judge a run by what people see in Slack, by what the model was sent, and by what the tools did."""

from collections import Counter

from bot.workers.turns import GIVING_UP
from tests.chaos.oracle import ANSWER, ANSWERED
from tests.processes.errands import runs

KINDS = (
    "lost",
    "doubled",
    "broken or stray replies",
    "rejected histories",
    "marks left",
    "Stop buttons or streams left",
    "unrepeatable calls rerun",
)


def audit(slack, model, oracle, threads):
    """Yields each fault's kind and place. A thread is its questions, as messages by id."""
    for questions in threads:
        yield from _audit_thread(slack, oracle, questions)
    for fault in model.rejected:
        yield "rejected histories", fault
    for id, tool in oracle.errands.items():
        if tool == "pay" and len(runs(oracle.trace(id))) > 1:
            yield "unrepeatable calls rerun", id


def explanations(slack, question):
    """Replies that were finished after this question, and say why there is no answer."""
    thread = slack.threads[question.channel, question.thread]
    later = (reply for reply in thread if reply.versions and reply.versions[-1][0] > question.at)
    return [
        reply for reply in later if reply.words == GIVING_UP or (reply.notes and "Stop" not in reply.buttons)
    ]


def _audit_thread(slack, oracle, questions):
    root = next(iter(questions.values()))
    replies = slack.replies(root)
    place = f"{root.channel}:{root.ts}"
    text = " ".join(" ".join(reply.words for reply in replies if reply.words != GIVING_UP).split())
    whole = [found[0] for found in ANSWER.finditer(text) if found[0] == oracle.answers[int(found[1])]]
    answered = Counter(ANSWERED.findall(" ".join(whole)))
    for id, question in questions.items():
        if not answered[id] and not explanations(slack, question):
            yield "lost", f"{place} {id}"
        if answered[id] > 1:
            yield "doubled", f"{place} {id}"
        if question.reactions:
            yield "marks left", f"{place} {id}"
    for answer in whole:
        if not ANSWERED.search(answer):  # The bot took up a question that had its answer.
            yield "doubled", f"{place} {answer[:40]}"
        text = text.replace(answer, "")
    if text.strip() or any(not (reply.words or reply.notes) for reply in replies):
        yield "broken or stray replies", f"{place} {text.strip()[:60]!r}"
    if slack.sessions.get(root.ts, {}).get("status") == "processing":
        yield "marks left", place
    for reply in replies:
        if "Stop" in reply.buttons or reply.streaming:
            yield "Stop buttons or streams left", f"{place} {reply.ts}"
