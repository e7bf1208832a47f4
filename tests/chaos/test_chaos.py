from random import Random

import pytest

from tests.chaos.audit import audit
from tests.chaos.oracle import Oracle
from tests.chaos.run import Plan, run
from tests.fakes.model import FakeModel
from tests.fakes.slack_workspace import BOT, Workspace

WHOLE = "begin0 re_q0 w0 end0"
STOP = [{"type": "button", "text": {"text": "Stop"}}, {"type": "markdown", "text": WHOLE}]


@pytest.mark.processes
@pytest.mark.parametrize(("streaming", "api"), [("edit", "responses"), ("native", "chat")])
async def test_a_short_chaos_run_finds_nothing(tmp_path, streaming, api):
    plan = Plan(messages=60, threads=30, streaming=streaming, model_api=api, think_s=2, fault_every_s=1.5)

    report = await run(plan, tmp_path)

    assert not report.findings, report
    assert report.waits_s


@pytest.mark.parametrize(
    ("replies", "kinds"),
    [
        ([WHOLE], []),
        ([], ["lost"]),
        ([WHOLE, WHOLE], ["doubled"]),
        (["begin0 re_q0"], ["lost", "broken or stray replies"]),
        (["begin0 re_q0 end0"], ["lost", "broken or stray replies"]),
        (["begin0 re_q0", WHOLE], ["lost", "broken or stray replies"]),
        ([WHOLE, ""], ["broken or stray replies"]),
    ],
)
def test_the_audit_accepts_only_one_whole_answer(tmp_path, replies, kinds):
    slack, oracle = Workspace(), Oracle(Random(0), tmp_path)
    oracle.answers[0], question = WHOLE, slack.add("q0")
    for text in replies:
        slack.add(text, thread=question.ts, user=BOT)

    assert [kind for kind, _ in audit(slack, FakeModel(), oracle, [{"q0": question}])] == kinds


def test_the_audit_finds_what_is_left_behind(tmp_path):
    slack, model, oracle = Workspace(), FakeModel(), Oracle(Random(0), tmp_path)
    oracle.answers[0], oracle.errands["q0"], question = WHOLE, "pay", slack.add("q0")
    slack.add("", thread=question.ts, user=BOT, blocks=STOP)
    question.reactions.add("eyes")
    model.rejected.append("calls without results")
    oracle.trace("q0").write_text("1\n2\n")

    assert [kind for kind, _ in audit(slack, model, oracle, [{"q0": question}])] == [
        "marks left",
        "Stop buttons or streams left",
        "rejected histories",
        "unrepeatable calls rerun",
    ]
