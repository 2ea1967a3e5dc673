"""What `deploy/` describes, as far as it can be shown with no container engine and no node."""

import json
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path
from time import time
from uuid import UUID

import pytest

from tests.deploy.collector import Collector
from tests.deploy.deployment import MANUAL, ROOT, Deployment, containers, of_kind, rendered, tool
from tests.support.agents import agent, call
from tests.support.kubernetes import Cluster, manifests
from tests.support.servers import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.stack import RENSEI
from tests.support.team import Team
from tests.support.waiting import eventually

PRIVATE = "a-tenants-own-words"
MODEL = "claude-sonnet-4-5"
ASK_THE_MODEL = call(
    "env['RENSEI_MODEL_URL'] + '/v1/messages'",
    {"model": MODEL, "max_tokens": 10, "messages": [{"role": "user", "content": PRIVATE}]},
)


@pytest.fixture
def collector(serve):
    return serve(Collector)


@pytest.fixture
def deployment(tmp_path, stack, collector):
    more = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_BSP_SCHEDULE_DELAY": "600000",  # So spans arrive only if a stopping role sends them.
        "RENSEI_RECONCILE_SECONDS": "1",
        "RENSEI_BWRAP": str(tmp_path / "the-image-has-none"),
    }
    with closing(Deployment(tmp_path / "deployment", stack, **more)) as made:
        yield made


def stop(*pods):
    for pod in pods:
        pod.process.terminate()
    for pod in pods:
        assert pod.process.wait(60) == 0, pod.output


def from_the_manual(deployment, verb, folder):
    """Runs what it gives to `kubectl exec` for that command, with `folder` as the pod's /tmp."""
    command = re.search(rf"deploy/rensei-web -- \\\s+(sh -c .*rensei {verb}.*)", MANUAL)[1]
    environment = deployment.environment | {"PATH": f"{Path(RENSEI).parent}:{os.defpath}"}
    command = command.replace("/tmp/", f"{folder}/")
    return subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True)


def sign_in_as_the_manual_says(deployment, web):
    link = from_the_manual(deployment, "login", deployment.user_home).strip()
    public = deployment.environment["RENSEI_PUBLIC_URL"]
    assert link.startswith(f"{public}/")

    through_the_ingress = {"Host": public.removeprefix("https://"), "X-Forwarded-Proto": "https"}
    signed_in = web.get(link.removeprefix(public), **through_the_ingress)
    assert "Secure" in signed_in.headers["Set-Cookie"]
    plain = web.get("/sign-in/", **through_the_ingress | {"X-Forwarded-Proto": "http"})
    assert plain.headers["Location"] == f"{public}/sign-in/"


def test_a_session_goes_on_through_an_upgrade_and_its_ticket_merges(
    deployment, collector, repo, latch, model, stack, tmp_path
):
    web, worker = deployment.start("web"), deployment.start("worker")
    eventually(lambda: "Waiting for `rensei serve prepare`" in web.output)
    assert not web.passes("readinessProbe")
    prepare = deployment.start("prepare")
    assert prepare.process.wait(120) == 0, prepare.output
    beat = deployment.start("beat")
    deployment.service.ready = web.until_ready()
    worker.until_ready()
    sign_in_as_the_manual_says(deployment, web)
    team = Team(deployment, deployment.owner_key)
    assert "local pool is closed" in team.refusal("runs", **team.order(repo))["message"]
    added = team.cli("machines", "add", PRIVATE, "--json")
    run = team.start(
        repo,
        title=PRIVATE,
        agent_command=agent(develop=f"{latch.hold()}; {ASK_THE_MODEL}; echo {PRIVATE} > fix.txt"),
        model=model.choice("anthropic", model=MODEL),
    )

    eventually(lambda: deployment.metrics(web)["rensei_session_wait_seconds",])
    held_back = deployment.metrics(web)
    assert (
        sum(held_back[key] for key in held_back if key[::2] == ("rensei_sessions", "queued")) == 1
    )
    assert held_back["rensei_pool_capacity", "local"] == 0
    deployment.start_daemon(added.json()["token"], "--mount", latch.folder)
    beat.until_ready()
    session = run.until_held("implement").session("implement")
    runners = deployment.runners()

    deployment.name_the_next_release()
    new_web, new_worker = deployment.start("web"), deployment.start("worker")
    eventually(lambda: "lacks this release's migrations" in new_web.output)
    prepare = deployment.start("prepare")
    assert prepare.process.wait(120) == 0, prepare.output
    assert deployment.sql("SELECT next_release FROM agent_sessions_session")
    assert run.session("implement")["state"] == "running"  # The old web, on the new schema.
    deployment.service.ready = new_web.until_ready()
    new_worker.until_ready()
    stop(web, worker)
    assert deployment.metrics(new_web)["rensei_sessions", "org:daemon", "running"] == 1
    assert deployment.runners() == runners != []
    latch.release()
    assert run.settle().status == "waiting", run
    run.approve()

    assert run.settle().status == "succeeded", run
    assert repo.read("fix.txt") == PRIVATE
    assert [each["id"] for each in run.sessions("implement")] == [session["id"]]
    sessions = run.sessions()
    check_metrics(deployment, new_web, sessions=len(sessions))
    stop(new_web, new_worker, beat)
    check_logs(deployment, run, sessions)
    check_the_trace(collector, run, session, secrets=[PRIVATE, model.key, team.key])
    check_the_backup(deployment, stack, tmp_path / "anew")


def check_the_backup(deployment, servers, folder):
    same = {name: deployment.environment[name] for name in ("RENSEI_ENCRYPTION_KEY", "PYTHONPATH")}
    with closing(Deployment(folder, servers, **same)) as anew:
        from_the_manual(deployment, "backup", folder)
        said = from_the_manual(anew, "restore", folder)

        assert "entries, verifies." in said
        assert anew.sql("SELECT status FROM workflows_run") == [("succeeded",)]
        assert same["RENSEI_ENCRYPTION_KEY"] not in (anew.home / "secrets.json").read_text()


def check_metrics(deployment, web, *, sessions):
    assert web.get("/metrics").status_code == 401
    assert web.get("/metrics", Authorization=f"Bearer {deployment.owner_key}").status_code == 401
    eventually(lambda: deployment.metrics(web).get(("rensei_runs_ended_total", "succeeded")))
    got = deployment.metrics(web)

    assert got["rensei_sessions_ended_total", "org:daemon", "passed"] == sessions
    assert ("rensei_sessions", "org:daemon", "running") not in got
    assert got["rensei_ruling_duration_seconds_count", "allowed"] >= 1
    assert got["rensei_model_call_duration_seconds_count", "ok", "anthropic"] == 1
    assert got["rensei_model_tokens_total", "input", "anthropic"] == INPUT_TOKENS
    price = (INPUT_TOKENS * 3 + OUTPUT_TOKENS * 15) / 10**6
    assert got["rensei_model_spend_dollars_total", "anthropic"] == pytest.approx(price)
    last_round = got["rensei_reconciler_last_round_timestamp_seconds", "sessions.reconcile"]
    assert time() - 60 < last_round < time()
    assert PRIVATE not in str(got)
    named = re.findall(r"^\| `(rensei_\w+)`", (ROOT / "docs/observability.md").read_text(), re.M)
    served = {re.sub("_(bucket|count|sum)$", "", name) for name, *_ in got}
    served = {name for name in served if re.match("rensei_.*(?<!_created)$", name)}
    assert served == set(named) - {"rensei_model_unpriced_tokens_total"}


def check_logs(deployment, run, sessions):
    lines = [json.loads(line) for line in deployment.logs().splitlines()]
    ended = [line for line in lines if line["message"] == "Session ended"]

    assert {(line["run_id"], line["session_id"]) for line in ended} == {
        (run.id, each["id"]) for each in sessions
    }
    errors = [line for line in lines if line["level"] == "error"]
    # The daemon's poll outlasts this test's short drain.
    assert [line for line in errors if "graceful shutdown exceeded" not in line["message"]] == []
    assert PRIVATE not in deployment.logs()


def check_the_trace(collector, run, session, *, secrets):
    spans = {span.id: span for span in collector.spans}
    (model_call,) = (span for span in spans.values() if span.name == f"chat {MODEL}")
    way_up = [model_call]
    while way_up[-1].parent:
        way_up.append(spans[way_up[-1].parent])

    assert {span.trace for span in spans.values()} == {UUID(run.id).hex}
    assert {span.parent for span in spans.values()} <= {"", *spans}
    assert [span.name for span in way_up[1:]] == [
        "invoke_agent implementer",
        "agent.invoke",
        "invoke_workflow",
    ]
    assert way_up[1].attributes["rensei.session.id"] == session["id"]
    assert "ruling" in {span.name for span in spans.values() if span.parent == way_up[1].id}
    assert sorted(way_up, key=lambda span: -span.began) == way_up
    assert sorted(way_up, key=lambda span: span.ended) == way_up
    assert model_call.attributes.items() >= {
        ("service.name", "rensei"),
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "anthropic"),
        ("gen_ai.usage.input_tokens", INPUT_TOKENS),
        ("gen_ai.usage.output_tokens", OUTPUT_TOKENS),
    }
    sent = b"".join(request.content for request in collector.requests)
    assert [secret for secret in secrets if secret.encode() in sent] == []


def test_a_role_names_the_setting_that_is_wrong(deployment):
    def complaint(role="web", **changes):
        return deployment.cli("serve", role, env=changes).complaint

    missing = complaint("worker", REDIS_URL="", RENSEI_SECRET_KEY=" ")
    assert missing.startswith("Set REDIS_URL, RENSEI_SECRET_KEY.")
    assert "at least 32 characters" in complaint(RENSEI_ENCRYPTION_KEY="short")
    assert "RENSEI_URL must be like" in complaint(RENSEI_URL="web:8700")
    assert "RENSEI_RATE_LIMIT must be a whole number" in complaint(RENSEI_RATE_LIMIT="many")
    assert "Check REDIS_URL" in complaint("prepare", REDIS_URL=f"unix://{deployment.home}/none")
    without_vectors = deployment.environment["DATABASE_URL"].rpartition("/")[0] + "/postgres"
    assert "lacks pgvector" in complaint("prepare", DATABASE_URL=without_vectors)
    (deployment.home / "prepared").write_text("rensei-of-another-key")
    assert "is not the key that" in complaint("prepare")
    (deployment.home / "stack.json").write_text("{}")
    assert "belongs to `rensei up`" in complaint("beat")


def test_kubernetes_accepts_every_object_and_admits_every_pod_as_restricted(tmp_path):
    def pod_of(deployment, **changes):
        template = deployment["spec"]["template"]
        metadata = template["metadata"] | {"name": "one", "namespace": "rensei"}
        spec = template["spec"] | changes
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def may_read_jobs(deployment):
        account = deployment["spec"]["template"]["spec"].get("serviceAccountName", "default")
        with cluster.client(cluster.token_of("rensei", account)) as http:
            return http.get("/apis/batch/v1/namespaces/rensei-sessions/jobs/a").status_code == 404

    with closing(Cluster(tmp_path)) as cluster:
        cluster.apply(*rendered(), *manifests(ROOT / "deploy/kubernetes/sessions.yaml"))

        for deployment in of_kind("Deployment"):
            admitted = cluster.create(pod_of(deployment), dry_run=True)
            assert admitted.is_success, admitted.text
        as_root = cluster.create(pod_of(deployment, securityContext={}), dry_run=True)
        assert "restricted" in as_root.json()["message"]
        reach = [each["metadata"]["name"] for each in filter(may_read_jobs, of_kind("Deployment"))]
        assert reach == ["rensei-worker"]

    assert sorted(containers()) == ["beat", "prepare", "web", "worker"]
    assert len({each["image"] for each in containers().values()}) == 1
    assert len({str(each["envFrom"]) for each in containers().values()}) == 1


def test_compose_runs_the_same_commands_with_the_keys_that_the_manual_makes(tmp_path):
    def config(env_file):
        command = [tool("docker-compose"), "--file", ROOT / "deploy/compose.yaml"]
        command += ["--env-file", env_file, "config", "--format", "json"]
        return subprocess.run(command, env={"HOME": tmp_path}, capture_output=True, text=True)

    (tmp_path / "deploy").mkdir()
    make_keys = re.search(r"^for name in .*?deploy/\.env\)?$", MANUAL, re.M | re.S)[0]
    subprocess.run(make_keys, shell=True, cwd=tmp_path, check=True)

    services = json.loads(config(tmp_path / "deploy/.env").stdout)["services"]

    for role, container in containers().items():
        assert services[role]["command"] == container["args"]
        assert services[role]["environment"] == services["web"]["environment"]
    assert len(services["web"]["environment"]["RENSEI_ENCRYPTION_KEY"]) == 64
    assert "Put it in deploy/.env" in config(os.devnull).stderr
