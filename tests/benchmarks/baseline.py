"""The usual Slack bot, for comparison: no storage and no tools. It posts, then edits once a second."""

import asyncio
import os
from contextlib import suppress

from aiohttp import ClientSession
from openai import AsyncOpenAI, DefaultAioHttpClient
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient

EDIT_EVERY_S = 1


async def main():
    options = {"base_url": os.environ["SLACK_API_URL"], "session": ClientSession()}
    slack = AsyncWebClient(os.environ.pop("SLACK_BOT_TOKEN"), **options)
    patient = AsyncWebClient(slack.token, retry_handlers=[AsyncRateLimitErrorRetryHandler(100)], **options)
    model, app = AsyncOpenAI(http_client=DefaultAioHttpClient()), AsyncApp(client=slack)

    @app.event("app_mention")
    async def answer(event):
        channel, words, begun = event["channel"], [], asyncio.Event()

        async def listen():
            messages = [{"role": "user", "content": event["text"]}]
            async for chunk in await model.chat.completions.create(
                model="any", messages=messages, stream=True
            ):
                if chunk.choices and chunk.choices[0].delta.content:
                    words.append(chunk.choices[0].delta.content)
                    begun.set()

        listening = asyncio.create_task(listen())
        await begun.wait()
        posted = await patient.chat_postMessage(channel=channel, thread_ts=event["ts"], text="".join(words))
        while not (await asyncio.wait([listening], timeout=EDIT_EVERY_S))[0]:
            with suppress(SlackApiError):  # A frame that meets a 429 is skipped.
                await slack.chat_update(channel=channel, ts=posted["ts"], text="".join(words))
        await patient.chat_update(channel=channel, ts=posted["ts"], text="".join(words))

    @app.event("message")
    async def ignore():
        pass

    await AsyncSocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).start_async()


if __name__ == "__main__":
    asyncio.run(main())
