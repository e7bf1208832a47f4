"""Whatever a turn holds, each of its messages is one that Slack accepts."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.agent.items import (
    ApprovalAsked,
    Conversation,
    Dispatched,
    Message,
    ModelReply,
    Person,
    ToolCall,
    ToolResult,
    TurnEnded,
    now,
)
from bot.agent.state import State
from bot.agent.view import View
from bot.slack.outgoing.render import render
from tests.fakes.slack_limits import check_message, texts

SCRAPS = ["word ", "語", "🙂", "<&>", "\n\n## Heading\n\ntext\n\n", "\n\n| a |\n|---|\n| 1 |\n\n"]
prose = st.builds(
    lambda scrap, times: scrap * times, st.sampled_from(SCRAPS), st.sampled_from([1, 19, 280, 1900])
)
prose = prose.filter(lambda text: text.count("\n") < 200)
steps = st.lists(st.tuples(prose, st.booleans(), st.lists(prose, max_size=8)), min_size=1, max_size=4)


def view_of(steps, *, ended):
    """Each step has its text, whether its calls need approval, and what each call reports."""
    state = State(Conversation("T", "C", "1"), [Message(author=Person(id="U", name="Ann"), text="Go")])
    view = View(state.turn)
    for number, (text, risky, reports) in enumerate(steps, 1):
        calls = [ToolCall(name="run", arguments='{"command": "ls"}') for _ in reports]
        state.apply(ModelReply(text=f"{text}\n\nEnd of step {number}.", calls=calls))
        for call, report in zip(calls, reports, strict=True):
            if risky:
                state.apply(ApprovalAsked(call_id=call.id, deadline=now()))
            state.apply(Dispatched(call_id=call.id, deadline=now()))
            view.progress[call.id] = f"{report}\n" * 3
            if ended or number < len(steps):
                state.apply(ToolResult(call_id=call.id, status="ok", text="", notice=report))
    if ended:
        state.apply(TurnEnded(outcome="answered"))
    return view


@settings(max_examples=60, deadline=None, derandomize=True)
@given(steps, st.booleans())
def test_text_approvals_notes_and_progress_together_never_overfill_a_message(steps, ended):
    pages = render(view_of(steps, ended=ended))

    for page in pages:
        check_message(page.text, page.blocks, editing=True)
    shown = json.dumps([texts(page.blocks) for page in pages])
    assert all(shown.count(f"End of step {number}.") == 1 for number in range(1, len(steps) + 1))


def test_a_short_turn_with_an_approval_and_a_note_is_one_message():
    assert len(render(view_of([("Before.", True, ["A note."]), ("After.", False, [])], ended=True))) == 1
