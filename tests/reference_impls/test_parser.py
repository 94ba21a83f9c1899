import pytest

from conformance.seams import Answer, ModelReply, ParseFailure, ToolCall
from reference_impls.parser import JsonParser
from tests.reference_impls.kit import assert_passes

CALL = '{"tool": "write", "arguments": {"text": "```py\\nx = 1\\n```"}}'


def parse(text):
    return JsonParser().parse(ModelReply(content=text))


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "\ufeff {}\r\n",
        "```json\n{}\n```",
        "```JSON\r\n{}\r\n```\r\n",
        "```{}```",
        "````json\n{}\n````",
        "Here you are:\n```\n{}\n```\nAnything else?",
    ],
)
def test_a_fence_is_removed_and_one_in_a_string_is_kept(form):
    assert parse(form.format(CALL)) == ToolCall(
        raw_output=CALL, tool_name="write", tool_arguments={"text": "```py\nx = 1\n```"}
    )


def test_an_answer_in_an_unclosed_fence_with_a_real_line_break():
    assert parse('```json\n{"answer": "a\nb"}') == Answer(
        raw_output='{"answer": "a\nb"}', text="a\nb"
    )


def test_arguments_may_be_left_out():
    assert parse('{"tool": "now"}').tool_arguments == {}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Hello.",
        CALL[:-1],
        f"```json\n{CALL}\n```\n```json\n{CALL}\n```",
        '{"tool": "a", "answer": "b"}',
        '{"tool": "delete", "args": {"only": "one"}}',
        '{"tool": "a", "arguments": []}',
        '{"answer": null}',
        '{"tool": "a", "arguments": {"x": ' + "[" * 300 + "]" * 300 + "}}",
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_fails_and_tells_the_model_the_format(text):
    parsed = parse(text)
    assert isinstance(parsed, ParseFailure)
    assert JsonParser.instructions in parsed.error


def test_it_passes_the_kit():
    samples = [ModelReply(content=text) for text in (f"```json\n{CALL}\n```", '{"answer": "hi"}')]
    assert_passes(lambda path: JsonParser(), "answers-in-contract", samples=samples)
