"""What holds on a stack with metrics and traces off. `tests/deploy/` has them on."""

import io
import json
import logging
import subprocess
import sys
from dataclasses import dataclass
from random import Random
from uuid import UUID, uuid4

import httpx
import pytest

from apps.core.unit import unit
from apps.core.watching import concerning, tell, watch
from apps.observability import tracing
from apps.observability.logs import JsonFormatter


def test_probes_answer_whatever_host_they_name(stack):
    with httpx.Client(base_url=stack.url, headers={"Host": "10.1.2.3"}, trust_env=False) as probe:
        assert probe.get("/livez").status_code == 200
        assert probe.get("/readyz").json() == {"database": True}
        assert probe.get("/healthz").json() == {"database": True, "redis": True}
        off = probe.get("/metrics", headers={"Authorization": "Bearer"})

    assert (off.status_code, "RENSEI_METRICS_TOKEN" in off.text) == (404, True)


def test_what_is_off_is_not_even_imported(stack):
    look = "import sys, rensei.asgi, rensei.urls; print(*sys.modules)"
    environment = stack.environment | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": stack.url,
        "OTEL_SDK_DISABLED": "true",
    }

    loaded = subprocess.check_output([sys.executable, "-Ic", look], env=environment, text=True)

    assert "apps.observability.views" in loaded
    costly = ("prometheus_client", "opentelemetry.sdk", "opentelemetry.exporter")
    assert [name for name in loaded.split() if name.startswith(costly)] == []


def test_a_watcher_hears_only_what_commits_and_cannot_spoil_the_work(caplog):
    @dataclass
    class Fact:
        word: str

    heard = []
    watch(Fact)(lambda fact: 1 / 0)
    watch(Fact)(lambda fact: heard.append(fact.word))

    with pytest.raises(KeyError), unit():  # noqa: PT012
        tell(Fact("undone"))
        raise KeyError
    with unit():
        tell(Fact("done"))
        assert heard == []

    assert heard == ["done"]
    assert "could not note a Fact" in caplog.text


def test_an_error_is_one_line_with_the_ids_of_where_it_was_raised():
    run_id, session_id = uuid4(), uuid4()
    # A logger apart from pytest's, whose report could not carry half a surrogate pair.
    logger, handler = logging.Logger("outside"), logging.StreamHandler(written := io.StringIO())
    handler.setFormatter(JsonFormatter())
    logger.addHandler(handler)
    try:
        with concerning(run_id=run_id), concerning(session_id=session_id):
            raise ValueError('two\nlines, "quoted", 錬成 \ud800')
    except ValueError:
        logger.exception("It\nbroke")
    logger.warning("Later")

    broke, later = map(json.loads, written.getvalue().splitlines())

    assert (broke["run_id"], broke["session_id"]) == (str(run_id), str(session_id))
    assert (broke["level"], broke["message"]) == ("error", "It\nbroke")
    assert "錬成" in broke["exception"]
    assert set(later) == {"time", "level", "logger", "message"}


def test_a_sampling_ratio_keeps_that_share_of_runs(monkeypatch, request):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.1")
    request.addfinalizer(tracing._sampler.cache_clear)
    random = Random(1)
    runs = [UUID(int=random.getrandbits(128), version=4) for _ in range(2000)]

    assert 150 < sum(map(tracing.is_sampled, runs)) < 250
