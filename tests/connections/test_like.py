"""A protocol of the user's own, in a server."""

from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from conformance import Subject
from conformance.checking import check as checking
from conformance.search import replays
from tests.scratch_servers import ScratchRedis
from tests.verdicts.checks import result

LOST = "survives-lost-connection"


class Notes:
    def __init__(self):
        self.texts = {}

    def put(self, name: str, text: str) -> None:
        self.texts[name] = text

    def get(self, name: str) -> str:
        return self.texts[name]


class RedisNotes:
    def __init__(self, path, server):
        self.key = path.name
        self.client = redis.from_url(server, retry=Retry(NoBackoff(), 0), socket_timeout=0.5)
        self.close = self.client.close

    def put(self, name, text):
        self.client.hset(self.key, name, text)

    def get(self, name):
        if (text := self.client.hget(self.key, name)) is None:
            raise KeyError(name)
        return text.decode()


class TakesAnErrorForNoNote(RedisNotes):
    def get(self, name):
        try:
            return super().get(name)
        except redis.ConnectionError:
            raise KeyError(name) from None


@pytest.fixture(scope="module")
def url():
    with ScratchRedis() as server:
        yield server.url


def test_the_models_own_error_is_an_answer(url):
    found = result(TakesAnErrorForNoNote, LOST, like=Notes, server=url, exit_first=True)
    assert found.verdict == "violated" and "KeyError" in found.counterexamples[0].got

    mended = checking.Job(Subject(RedisNotes, like=Notes, server=url), "")
    report = checking.replay(mended, replays.load(Path(found.replay)))
    assert report.ok and not report.advice, report
