import re
import stat
from pathlib import Path

import pytest
from dotenv import dotenv_values
from hypothesis import given, settings
from hypothesis import strategies as st

from bot import envfile
from bot.config import Settings, load_settings
from bot.errors import SetupError

ROOT = Path(__file__).parents[1]
NAMES = {name.upper() for name in Settings.model_fields}
PLAIN = "SLACK_BOT_TOKEN=xoxb-1\nSLACK_APP_TOKEN=xapp-1\nINSTRUCTIONS=Sé breve\nDENIED_USERS=U01,W02\n"
MEANT = {
    "slack_bot_token": "xoxb-1",
    "slack_app_token": "xapp-1",
    "instructions": "Sé breve",
    "denied_users": ("U01", "W02"),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(content):
    Path(".env").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings()


SAVED = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "bom": PLAIN.encode("utf-8-sig"),
    "powershell": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no bom": PLAIN.encode("utf-16-be"),
    "export": re.sub(r"(?m)^(?=.)", "export ", PLAIN),
    "quotes": re.sub(r"=(.*)", r'="\1"', PLAIN),
    "spaces in quotes": re.sub(r"=(.*)", r"=' \1 '", PLAIN),
    "curled quotes": re.sub(r"=(.*)", r"=“\1”", PLAIN),
    "spaces": re.sub(r"(.*)=(.*)", "  \\1 = \\2\xa0 ", PLAIN),
    "comments": "# Ours\n\n" + PLAIN.replace("\n", " # why\n"),
    "small names": re.sub(r"\w+=", lambda name: name[0].lower(), PLAIN),
    "empty values": PLAIN + "HTTP_PORT=\nMODEL=''\nREDIS_URL=' '\nMODEL_API= # later\nMODEL_EXTRA_BODY=\n",
    "swapped tokens": PLAIN.replace("BOT", "X").replace("APP", "BOT").replace("_X_", "_APP_"),
    "loose list": PLAIN.replace("U01,W02", "U01, W02;"),
    "json list": PLAIN.replace("U01,W02", '["U01", "W02"]'),
    "after the example": (ROOT / ".env.example").read_text() + PLAIN,
    "other programs' names": PLAIN + "GITHUB_TOKEN=x\nREDIS_PASSWORD=x\nHTTP_PROXY=x\nSLACK_USER_TOKEN=x\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_means_the_same_however_it_was_saved(way):
    assert load(SAVED[way]).model_dump() == Settings(**MEANT).model_dump()


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("LOG_LEVEL=DEBUG", "debug"),
        ("MODEL_API=Chat", "chat"),
        ("ALLOW_GUESTS=Yes", True),
        ("DAILY_TOKENS=1_000_000", 10**6),
        ("DENIED_CHANNELS=dm C0123ABCD # the board", ("DM", "C0123ABCD")),
        ("ALLOWED_CHANNELS=GABCDEFGH", ("GABCDEFGH",)),
        ("FETCH_PRIVATE_HOSTS=[fd00::1]", ("[fd00::1]",)),
        ('MODEL_EXTRA_BODY={"max_tokens": 5}', {"max_tokens": 5}),
        ("DATA_DIR=~/bot", Path.home() / "bot"),
        ('INSTRUCTIONS="Be brief.\r\nSay \\"hi\\"."', 'Be brief.\nSay "hi".'),
    ],
)
def test_values_are_read_as_they_are_meant(line, value):
    assert getattr(load(line), line.partition("=")[0].lower()) == value


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("DENIED_CHANNELS=#general", "DENIED_CHANNELS: #general is not an id.*C0123ABCD"),
        ("DENIED_CHANNELS=C01, #general", "DENIED_CHANNELS: .env, line 1 has a #name"),
        ("DENIED_CHANNELS = #general", "DENIED_CHANNELS: .env, line 1 has a #name"),
        ("ALLOWED_CHANNELS=C01,GENERAL", "ALLOWED_CHANNELS: entry 2 is not an id"),
        ("DENIED_USERS=@ann", "DENIED_USERS: @ann is not an id.*U0123ABCD"),
        ("ALLOWED_USERS=C0123ABCD", "ALLOWED_USERS: entry 1 is not an id"),
        ("APPROVERS=s3cret", "APPROVERS: entry 1 is not an id"),
        ("SLACK_BOT_TOKN=s3cret", "SLACK_BOT_TOKN .* Did you mean SLACK_BOT_TOKEN"),
        ("DENY_USERS=U01", "Did you mean DENIED_USERS"),
        ("OPENAI_MODEL=x", "Did you mean MODEL"),
        ("SLACK_BOT_TOKEN=xoxb-s3cret…", "SLACK_BOT_TOKEN: .* Copy it again"),
        ("MODEL=x\n\n\nSLACK_BOT_TOKEN: s3cret", "line 4 cannot be read. Write it as NAME=value"),
        ("OPENAI_API_KEY=\ns3cret", "line 2 cannot be read"),
        ('OPENAI_API_KEY="s3cret', "line 1 cannot be read"),
        ("$env:OPENAI_API_KEY=s3cret", "line 1 cannot be read"),
        ("INSTRUCTIONS=Sé s3cret".encode("cp1252"), "Save it as UTF-8"),
        ("SLACK_STREAMING=s3cret", "SLACK_STREAMING: it must be 'edit' or 'native'"),
        ("SANDBOX_NETWORK=s3cret", "SANDBOX_NETWORK: it must be true or false"),
        ("DAILY_TOKENS=100.000", "DAILY_TOKENS: .* Write only digits"),
        ("SLACK_RATE_FACTOR=inf", "SLACK_RATE_FACTOR: it must be a finite number"),
        ("HTTP_PORT=80800", "HTTP_PORT: .* 65535"),
        ("MODEL_EXTRA_BODY={key: s3cret}", "MODEL_EXTRA_BODY: this is not JSON"),
        ("SLACK_API_URL=s3cret", "SLACK_API_URL: this is not a URL"),
    ],
)
def test_a_mistake_is_named_in_one_line_with_no_secret(content, words):
    with pytest.raises(SetupError, match=words) as caught:
        load(content)
    assert not re.search("s3cret|\n", str(caught.value))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(sorted(NAMES)), st.text("aU0 \t\n\0\"'\\#$[]{}~:/@,.=-é", max_size=8))
def test_no_value_ends_in_a_traceback(name, value):
    try:
        load(f"{name}={value}").secrets()
    except SetupError as error:
        assert re.fullmatch(r".*[A-Z_]{5}.*\.|\.env.*\.", str(error))


def test_the_environment_wins_unless_it_is_empty(monkeypatch):
    monkeypatch.setenv("MODEL", '"from-docker"\r')
    monkeypatch.setenv("MAX_STEPS", "")
    loaded = load("MODEL=saved\nMAX_STEPS=3")
    assert (loaded.model, loaded.max_steps) == ("from-docker", 3)


def test_everything_that_is_missing_is_named_at_once():
    with pytest.raises(SetupError, match="SLACK_BOT_TOKEN, SLACK_APP_TOKEN, OPENAI_API_KEY: not set"):
        load_settings().require_slack()
    with pytest.raises(SetupError, match="HTTP_PORT is not set"):
        load("SLACK_BOT_TOKEN=a\nSLACK_SIGNING_SECRET=b\nOPENAI_API_KEY=c").require_slack()


@pytest.mark.parametrize(
    "url", ["rediss://me:p%40ss-word@db:6380/1", "unix:///run/redis?password=p%40ss-word"]
)
def test_the_password_in_a_url_is_a_secret_by_itself(url):
    assert {url, "p@ss-word"} <= {*Settings(redis_url=url).secrets()}


def test_saving_keeps_other_lines_and_shuts_others_out():
    load("# Ours\r\nexport model=old\r\nOPENAI_API_KEY=old\r\nMAX_STEPS=3".encode("utf-16"))
    envfile.save({"MODEL": "it's #1\\", "OPENAI_API_KEY": ""})
    assert envfile.read() == {"MAX_STEPS": "3", "MODEL": "it's #1\\"}
    assert Path(".env").read_text().startswith("# Ours\n")
    assert stat.S_IMODE(Path(".env").stat().st_mode) == 0o600


def test_the_example_shows_every_setting_with_its_default():
    uncommented = re.sub(r"(?m)^# (?=[A-Z_]+=)", "", (ROOT / ".env.example").read_text())
    assert load(uncommented).model_dump() == Settings().model_dump()
    shown = dotenv_values(".env")
    assert shown.keys() == NAMES
    assert {name for name, value in shown.items() if value} >= with_defaults()


def test_the_settings_page_has_every_setting_with_its_default():
    rows = dict(re.findall(r"(?m)^\| `([A-Z_]+)` \| (?:`(.*?)`)?", (ROOT / "docs/settings.md").read_text()))
    assert rows.keys() == NAMES
    assert load_settings(rows).model_dump() == Settings().model_dump()
    assert {name for name, value in rows.items() if value} >= with_defaults()


def with_defaults():
    return {name.upper() for name, value in Settings() if value and name != "data_dir"}
