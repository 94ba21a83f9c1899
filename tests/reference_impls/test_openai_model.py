import html
import json
import logging
import re
import time
import traceback
from contextlib import aclosing
from email.utils import formatdate
from pathlib import Path
from urllib.parse import quote

import anyio
import pytest

from conformance.seams import Definition, Message, ModelRequest, RunRequest
from reference_impls import Loop, MemoryStore
from reference_impls.openai_model import ModelError, OpenAIModel, UnusableReply
from reference_impls.simple import CommandParser, EchoExecutor
from tests.commands import ROOT, shell
from tests.reference_impls.chat_server import HANG_UP, STALL, completion, error, serving
from tests.reference_impls.kit import assert_passes

pytestmark = pytest.mark.anyio
KEY = "made-up-key"
REQUEST = ModelRequest(run_id="r", call_id="c", messages=(Message(role="user", content="é\ud800"),))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as server:
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The client's pauses, noted and not waited for."""
    noted = []

    async def note(seconds):
        noted.append(seconds)

    monkeypatch.setattr(anyio, "sleep", note)
    return noted


def model(server, **settings):
    return OpenAIModel(**{"base_url": server.url, "model": "m", "api_key": KEY} | settings)


async def ask(server, *script, **settings):
    server.script = list(script)
    async with aclosing(model(server, **settings)) as client:
        return (await client.call(REQUEST)).content


def with_fields(response, **fields):
    response[2]["choices"][0]["message"] |= fields
    return response


async def test_the_request(server):
    settings = {"base_url": f"{server.url}/", "api_key": f"{KEY}\n", "options": {"seed": 1}}
    assert await ask(server, completion("hi"), **settings) == "hi"
    body = {"model": "m", "messages": [{"role": "user", "content": "é?"}], "seed": 1}
    assert server.requests == [("/v1/chat/completions", f"Bearer {KEY}", body)]


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (completion("whole", "eos"), "whole"),
        (completion("whole", None), "whole"),
        (with_fields(completion("whole"), tool_calls=[], function_call=None), "whole"),
        (completion(None, refusal="I cannot."), "I cannot."),
        (completion(None), ""),
    ],
)
async def test_unusual_replies_are_still_replies(server, response, text):
    assert await ask(server, response) == text


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (completion("Half", "length"), "cut off.*higher token limit"),
        (completion("Half", "content_filter"), "filtered"),
        (completion("Half", "error"), "broke off"),
        (with_fields(completion("Half"), tool_calls=[{"id": "c"}]), "has tool_calls"),
        (with_fields(completion("Half"), function_call={"name": "f"}), "has tool_calls"),
    ],
)
async def test_part_of_a_reply_does_not_end_a_run(server, response, cause):
    server.script = [response, completion("Whole.")]
    request = RunRequest(run_id="r", messages=REQUEST.messages)
    async with aclosing(model(server)) as client:
        lenient = Definition(
            model=client, parser=CommandParser(), executor=EchoExecutor(), store=MemoryStore()
        )
        with pytest.raises(UnusableReply, match=cause) as caught:
            await Loop().run(lenient, request)
        assert (caught.value.text, len(server.requests)) == ("Half", 1)
        assert (await Loop().resume(lenient, request)).answer == "Whole."


@pytest.mark.parametrize(
    "escaped",
    [
        lambda key: json.dumps(key)[1:-1].replace("/", "\\/"),
        lambda key: json.dumps(json.dumps(key)[1:-1].replace("/", "\\/"))[1:-1],
        lambda key: "".join(f"\\u{ord(each):04X}" for each in key),
        lambda key: quote(key, safe=""),
        html.escape,
    ],
)
async def test_an_escaped_key_is_in_no_error(server, escaped):
    key = 'made/up+"key\\<&='
    with pytest.raises(ModelError) as caught:
        await ask(server, (401, {}, f'{{"detail": "bad {escaped(key)}!"}}'.encode()), api_key=key)
    assert str(caught.value).endswith('{"detail": "bad [key]!"}')


@pytest.mark.parametrize(
    "failure",
    [
        *map(error, (408, 409, 429, 500)),
        (502, {"Retry-After": "soon"}, b"<html>"),
        error(400, headers={"x-should-retry": "true"}),
        HANG_UP,
    ],
)
async def test_transient_failures_are_retried_with_growing_pauses(server, waits, failure):
    assert await ask(server, failure, failure, completion("hi")) == "hi"
    assert 0.375 <= waits[0] <= 0.5 < waits[1] <= 1


async def test_retries_are_bounded(server, waits):
    with pytest.raises(ModelError, match="attempt 4: HTTP 503: busy"):
        await ask(server, error(503, "busy"), max_retries=3)
    assert (len(server.requests), len(waits)) == (4, 3)


async def test_retry_after_is_honoured_in_each_form(server, waits):
    forms = [
        {"Retry-After": "7"},
        {"Retry-After": "7", "retry-after-ms": "6500"},
        {"Retry-After": formatdate(0, usegmt=True)},
        {"Retry-After": formatdate(time.time() + 100, usegmt=True)},
    ]
    await ask(server, *(error(429, headers=each) for each in forms), completion(""), max_retries=4)
    assert waits == [7, 6.5, 0, pytest.approx(75, abs=25)]


@pytest.mark.parametrize(
    "failure",
    [
        *map(error, (400, 401, 403, 404, 422)),
        error(429, code="insufficient_quota"),
        error(429, headers={"Retry-After": "3600"}),
        error(500, headers={"x-should-retry": "false"}),
        error(200),
        (200, {}, b"<html>"),
        (200, {}, {"choices": []}),
        (307, {"Location": "/elsewhere"}, b""),
    ],
)
async def test_lasting_failures_are_not_retried(server, waits, failure):
    with pytest.raises(ModelError) as caught:
        await ask(server, failure, completion("hi"))
    assert (caught.value.status, len(server.requests)) == (failure[0], 1)


async def test_a_silent_server_times_out(server):
    with pytest.raises(ModelError, match=r"no reply within 0\.05 s"):
        await ask(server, STALL, timeout=0.05, max_retries=0)


@pytest.mark.parametrize("failure", [error(401, f"Incorrect API key provided: {KEY}"), HANG_UP])
async def test_the_key_is_in_no_error_log_or_snapshot(server, caplog, failure):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(ModelError) as caught:
        await ask(server, failure, max_retries=0)
    assert caught.value.__context__ is None
    assert caplog.text
    shown = traceback.format_exception(caught.value), caplog.text, model(server).parameters()
    assert KEY not in str(shown)


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": ""},
        {"base_url": "127.0.0.1:1/v1"},
        {"base_url": f"http://me:{KEY}@127.0.0.1/v1"},
        {"base_url": f"http://127.0.0.1/v1?key={KEY}"},
        {"api_key": f"{KEY}\nmore"},
        {"options": {"stream": True}},
    ],
)
def test_bad_settings_are_refused_without_being_quoted(server, settings):
    with pytest.raises(ValueError, match=next(iter(settings))) as caught:
        model(server, **settings)
    assert KEY not in str(caught.value)


def test_the_official_client_reads_the_test_server_alike(server):
    import openai
    from openai.types.chat import ChatCompletion

    ChatCompletion.model_validate(completion(None, refusal="no")[2])
    server.script = [completion("hi"), error(429, code="insufficient_quota")]
    with openai.OpenAI(base_url=server.url, api_key=KEY, max_retries=0) as client:
        fields = {"model": "m", "messages": [{"role": "user", "content": "é?"}]}
        assert client.chat.completions.create(**fields).choices[0].message.content == "hi"
        with pytest.raises(openai.RateLimitError) as caught:
            client.chat.completions.create(**fields)
    assert caught.value.code == "insufficient_quota"
    anyio.run(ask, server, completion("hi"))
    assert server.requests[0] == server.requests[-1]


def test_the_documented_agent_resumes_after_an_outage(server):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/agent.md").read_text(), re.DOTALL)
    Path("agent.py").write_text(example[1])
    server.script = [
        completion('```json\n{"tool": "count_words", "arguments": {"text": "a b c"}}\n```'),
        error(401),
        completion('{"answer": "Three."}'),
    ]
    settings = {"MODEL_URL": server.url, "MODEL_NAME": "m", "MODEL_KEY": KEY}
    first, second = (shell("python agent.py first 'How many?'", **settings) for _ in range(2))
    assert "ModelError" in first.stderr
    assert second.stdout == "Three.\n", second.stderr
    assert [body["messages"][-1]["content"] for *_, body in server.requests] == [
        "How many?",
        "3",
        "3",
    ]


def test_it_passes_the_kit(server):
    assert_passes(
        lambda path: model(server),
        "answers-in-contract",
        "cancel-passes-through",
        samples=[REQUEST],
        variants=[lambda path: model(server, options={"seed": 1})],
    )
