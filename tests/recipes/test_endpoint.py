"""The model over HTTP, as OpenAI's own client sees it, with that client's validation turned on."""

import asyncio
import json
from types import SimpleNamespace

import openai
import pytest

from conformance.recipes import World
from conformance.recipes.endpoint.server import Endpoint
from conformance.recipes.history import Order
from conformance.recipes.recorder import Recorder
from conformance.recipes.services import Services
from conformance.recipes.shared_state import SharedState
from conformance.recipes.tokens import Joiner, Token, tokens_in

TASK = {"role": "user", "content": "Look it up."}


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Gives a world whose model makes two parallel calls, a client of it, and what it records."""
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    endpoints = []

    def serve(**args):
        order, facts = Order("start", args, None, [[2]]), []
        recorder = Recorder(SimpleNamespace(report=facts.append), order, cancel=lambda: None)
        services = Services(order, recorder, SharedState(tmp_path))
        endpoints.append(Endpoint(services, 0, lambda: None))
        world = World(services, endpoints[-1])
        options = {"api_key": "any", "max_retries": 0, "_strict_response_validation": True}
        return world, openai.OpenAI(base_url=world.url, **options), facts

    yield serve
    for endpoint in endpoints:
        endpoint.stop()


def chat(client, messages, streamed):
    if not streamed:
        return client.chat.completions.create(model="any", messages=messages)
    usage = {"include_usage": True}
    with client.chat.completions.stream(model="any", messages=messages, stream_options=usage) as it:
        return it.get_final_completion()


def respond(client, streamed, **request):
    if not streamed:
        return client.responses.create(model="any", **request)
    with client.responses.stream(model="any", **request) as stream:
        return stream.get_final_response()


def unpaired(facts):
    return [fact for fact in facts if fact.seam == "model"][-1].request.unpaired


@pytest.mark.parametrize("streamed", [False, True])
def test_a_chat_goes_from_calls_to_the_answer(serve, streamed):
    world, client, facts = serve()

    [first], [again] = (chat(client, [TASK], streamed).choices for _ in range(2))
    calls = first.message.tool_calls
    results = [{"role": "tool", "tool_call_id": call.id, "content": "Failed."} for call in calls]
    last = chat(client, [TASK, first.message.to_dict(), *results], streamed)

    assert first.finish_reason == "tool_calls"
    assert [call.function.name for call in calls] == [world.tool_name] * 2
    assert json.loads(calls[1].function.arguments)["call"].startswith("call_1b_")
    assert len({call.id for call in calls + again.message.tool_calls}) == 4
    assert last.choices[0].message.content.startswith("answer_")
    assert last.usage.total_tokens
    assert unpaired(facts) is None


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("history", ["items", "references", "previous response"])
def test_responses_go_from_calls_to_the_answer(serve, streamed, history):
    _, client, facts = serve()

    first = respond(client, streamed, input=TASK["content"])
    kind = {"type": "function_call_output", "output": "Failed."}
    results = [kind | {"call_id": call.call_id} for call in first.output]
    references = [{"type": "item_reference", "id": call.id} for call in first.output]
    request = {
        "items": {"input": [TASK, *(call.to_dict() for call in first.output), *results]},
        "references": {"input": [TASK, *references, *results]},
        "previous response": {"input": results, "previous_response_id": first.id},
    }[history]

    assert respond(client, streamed, **request).output_text.startswith("answer_")
    assert len(results) == 2
    assert unpaired(facts) is None


@pytest.mark.parametrize(
    ("history", "problem"),
    [
        ("calls b a", None),
        ("calls a", "no result directly follows call 1b"),
        ("calls a user b", "no result directly follows call 1b"),
        ("calls a a b", "call 1a has two results"),
        ("a", "follows no such call"),
    ],
)
def test_a_bad_history_is_recorded_and_still_answered(serve, history, problem):
    _, client, facts = serve()
    reply = chat(client, [TASK], False).choices[0].message
    a, b = ({"role": "tool", "tool_call_id": call.id, "content": ""} for call in reply.tool_calls)
    messages = {"calls": reply.to_dict(), "a": a, "b": b, "user": TASK}

    assert chat(client, [TASK, *map(messages.get, history.split())], False).choices
    assert problem in unpaired(facts) if problem else unpaired(facts) is None


@pytest.mark.parametrize(
    ("failure", "error"),
    [
        ({"status": 429}, openai.RateLimitError),
        ({"status": 500}, openai.InternalServerError),
        ({"cut_after": 1}, openai.APIConnectionError),
    ],
)
def test_it_fails_as_providers_do_and_then_recovers(serve, failure, error):
    _, client, _ = serve(model_fails=[1], **failure)

    with pytest.raises(error):
        chat(client, [TASK], False)
    assert chat(client, [TASK], False).choices


@pytest.mark.parametrize("chunks", [0, 3])
def test_a_stream_stops_after_any_chunk(serve, chunks):
    _, client, _ = serve(model_fails=[1], cut_after=chunks)
    seen = []

    with pytest.raises(Exception, match=r"incomplete chunked read|Connection error"):
        seen.extend(client.chat.completions.create(model="any", messages=[TASK], stream=True))
    assert len(seen) == chunks


def test_a_wrong_request_is_told_why(serve):
    _, client, _ = serve()

    with pytest.raises(openai.BadRequestError, match="no response or item has the id 'resp_1'"):
        respond(client, False, input=[], previous_response_id="resp_1")
    with pytest.raises(openai.NotFoundError, match="/v1/embeddings is not served"):
        client.embeddings.create(model="any", input="")


def test_a_key_lasts_and_belongs_to_one_step(serve):
    (first, _, before), (second, _, after) = serve(), serve()

    result = asyncio.run(first.tool(Token("call", 1).text, key="k"))

    assert asyncio.run(second.tool(Token("call", 1).text, key="k")) == result
    assert (before[-1].worked, after[-1].worked) == (True, False)
    with pytest.raises(ValueError, match="cannot be used for call 2"):
        asyncio.run(second.tool(Token("call", 2).text, key="k"))


@pytest.mark.parametrize("size", [1, 4, 10])
def test_a_split_token_is_seen_at_its_last_piece(size):
    answer, other = tokens_in("answer_2_abcdef12 answer_2_abcdef34")
    joiner = Joiner([answer, other])
    pieces = [answer.text[at : at + size] for at in range(0, len(answer.text), size)]

    seen = [joiner.tokens_ending_in(repr({"delta": piece, "index": 0})) for piece in pieces]

    assert seen == [()] * (len(pieces) - 1) + [(answer,)]
