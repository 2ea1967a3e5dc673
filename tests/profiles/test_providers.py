import hashlib
import hmac
import re

import pytest

from apps.profiles.arms import Arm
from apps.profiles.cascade import Overrides
from apps.profiles.credentials import headers_for
from apps.profiles.models import Profile
from apps.profiles.selectors import access_for
from apps.routing.services import Work, weigh
from apps.runner.harnesses import HARNESSES
from apps.runner.protocol import Wire
from tests.gateway.caller import add_profile, ask
from tests.support.agents import ONLY_IMPLEMENT, agent
from tests.support.servers import Model

MESSAGES, RESPONSES, CHAT, GEMINI = Wire
BEDROCK = "https://bedrock-mantle.eu-west-1.api.aws"
GOOGLE = "https://generativelanguage.googleapis.com/v1beta"
AWS = {
    "AWS_ACCESS_KEY_ID": "AKIDFORTESTSONLY",
    "AWS_SECRET_ACCESS_KEY": "secret/for+tests",
    "AWS_SESSION_TOKEN": "session-for-tests",
    "AWS_REGION": "eu-west-1",
}


@pytest.mark.parametrize(
    ("name", "spoken", "wire", "url", "header"),
    [
        ("anthropic:m", Wire, MESSAGES, "https://api.anthropic.com/v1", "x-api-key"),
        ("openai:m", Wire, RESPONSES, "https://api.openai.com/v1", "authorization"),
        ("google:m", Wire, GEMINI, GOOGLE, "x-goog-api-key"),
        ("google:m", [MESSAGES, CHAT], CHAT, f"{GOOGLE}/openai", "authorization"),
        ("vercel:a/m", [MESSAGES], MESSAGES, "https://ai-gateway.vercel.sh/v1", "x-api-key"),
        ("zai:m", Wire, CHAT, "https://api.z.ai/api/paas/v4", "authorization"),
        ("zai:m", [MESSAGES], MESSAGES, "https://api.z.ai/api/anthropic/v1", "authorization"),
        ("xai:m", [GEMINI, CHAT], CHAT, "https://api.x.ai/v1", "authorization"),
        ("bedrock:anthropic.m", Wire, MESSAGES, f"{BEDROCK}/anthropic/v1", "authorization"),
        ("bedrock:openai.gpt-6", Wire, RESPONSES, f"{BEDROCK}/openai/v1", "authorization"),
        ("bedrock:openai.gpt-oss-20b", Wire, RESPONSES, f"{BEDROCK}/v1", "authorization"),
        ("bedrock:qwen.m", Wire, CHAT, f"{BEDROCK}/v1", "authorization"),
        ("together:m", Wire, CHAT, "https://api-inference.together.ai/v1", "authorization"),
        ("cerebras:m", Wire, CHAT, "https://api.cerebras.ai/v1", "authorization"),
        ("ollama:m", [MESSAGES, RESPONSES], MESSAGES, "http://127.0.0.1:11434/v1", "authorization"),
    ],
)
def test_the_catalog_gives_the_wire_the_url_and_the_header(name, spoken, wire, url, header):
    provider, model = name.split(":")

    access = Profile(provider=provider, model=model, region="eu-west-1").access(list(spoken))

    assert (access.wire, access.api_root) == (wire, url)
    assert headers_for(access, "the-key", method="POST", url=url)[header].endswith("the-key")


def test_a_harness_gets_a_wire_that_it_speaks_or_is_excluded_by_name(team, model, monkeypatch):
    monkeypatch.setattr(HARNESSES["native"], "wires", (GEMINI, MESSAGES))
    for provider in ("cerebras", "zai-plan", "vllm"):
        add_profile(team, provider, model, provider=provider)
    arms = [Arm(profile=name) for name in ("cerebras", "zai-plan", "vllm")]
    project = team.post("projects", name="App", slug="app")["id"]

    with team.inside():
        decision = weigh(Work(project, "development", Overrides(run=arms)))
        wire = access_for(decision.arm).wire

    excluded = [candidate["excluded"] for candidate in decision.candidates]
    assert (excluded, wire) == (["no_common_wire", "subscription_terms", None], MESSAGES)


def test_an_operator_adds_a_provider_and_a_model_in_the_admin(team, repo, model):
    browser, org = team.browser(), team.me["org"]
    endpoints = (
        f'[{{"wire": "openai_chat", "url": "{model.url}/ai", "output_limit": "max_tokens"}}]'
    )
    page = "/admin/profiles/provider/add/"

    bad = browser.submit(page, org=org, name="acme-ai", endpoints=endpoints.replace("http", "ftp"))
    taken = browser.submit(page, org=org, name="openai", endpoints=endpoints)
    browser.submit(page, org=org, name="acme-ai", endpoints=endpoints)
    fields = {"provider": "acme-ai", "model": "m", "auth_mode": "none", "max_output_tokens": 9}
    browser.submit("/admin/profiles/profile/add/", org=org, name="by hand", **fields)
    flags = ["--model", "acme-ai:test-model", "--workflow", "-", "--agent-command"]
    outcome = team.cli(
        *("run", "Fix it", "--repo", repo, *flags, agent(develop=f"{ask()}; touch x")),
        env={"ACME_AI_API_KEY": model.key},
        stdin=ONLY_IMPLEMENT,
    )

    assert "Give an http:// or https:// URL" in bad.text
    assert "openai ships with Rensei" in taken.text
    assert outcome.returncode == 0, outcome
    [sent] = model.calls
    assert (sent.path, sent.body["max_tokens"]) == ("/ai/chat/completions", 16_000)
    assert {each["name"] for each in team.all("profiles")} == {"by hand", "acme-ai:test-model"}
    assert [each["name"] for each in team.get("providers")][-2:] == ["local", "acme-ai"]
    [(row,)] = team.stack.sql("SELECT id FROM profiles_provider WHERE org_id = %s", [org])
    refused = browser.submit(f"/admin/profiles/provider/{row}/delete/", post="yes")
    assert "uses acme-ai" in refused.text


class Bedrock(Model):
    """Checks Signature Version 4 by its specification, with no library."""

    def respond(self, request):
        shape = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        key_id, scope, names, signature = re.match(shape, request.headers["authorization"]).groups()
        signed = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
        content = hashlib.sha256(request.content).hexdigest()
        canonical = "\n".join([request.method, request.path, "", signed, names, content])
        claim = ["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope]
        claim.append(hashlib.sha256(canonical.encode()).hexdigest())
        key = f"AWS4{AWS['AWS_SECRET_ACCESS_KEY']}".encode()
        for part in [*scope.split("/"), "\n".join(claim)]:
            key = hmac.digest(key, part.encode(), "sha256")
        if (key_id, signature) != (AWS["AWS_ACCESS_KEY_ID"], key.hex()):
            return 401, {"message": "The signature does not match."}
        request.headers["x-api-key"] = self.key
        return super().respond(request)


def test_bedrock_calls_are_signed_with_cloud_credentials_from_a_secret(team, repo, serve):
    bedrock, name = serve(Bedrock), "anthropic.claude-opus-4-7"
    script = agent(develop=f"{ask('/v1/messages', model=name)}; touch x")
    flags = ["--model", f"bedrock:{name}", "--base-url", bedrock.url, "--agent-command", script]

    def run(variables):
        command = ["run", "Fix it", "--repo", repo, "--workflow", "-", "--json", *flags]
        return team.cli(*command, env=variables, stdin=ONLY_IMPLEMENT).json()

    refusal, done = run(AWS | {"AWS_SECRET_ACCESS_KEY": "another-secret"}), run(AWS)

    assert "did not accept the cloud credentials (The signature" in refusal["message"]
    assert (done["status"], done["budget"]["tokens"]) == ("succeeded", 1100)
    assert float(done["budget"]["cost_usd"]) > 0
    [sent] = bedrock.calls
    assert "/eu-west-1/bedrock-mantle/aws4_request" in sent.headers["authorization"]
    assert sent.headers["x-amz-security-token"] == AWS["AWS_SESSION_TOKEN"]
    assert [each["name"][-6:] for each in team.all("secrets")] == ["-cloud"]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"provider": "antropic"}, "There is no provider 'antropic'. Use one of anthropic, "),
        ({"provider": "cerebras", "wire": "anthropic"}, "does not serve m in anthropic"),
        ({"provider": "bedrock"}, "bedrock needs a region"),
        ({"provider": "bedrock", "region": "evil.test/"}, "Give one such as us-east-1."),
        ({"provider": "xai", "auth_mode": "cloud"}, "xai takes no cloud credentials"),
        ({"provider": "xai", "cache_read_price": "1"}, "needs the input and output prices"),
        ({"provider": "ollama"}, "Only an operator can set the provider"),
    ],
)
def test_a_profile_that_cannot_work_is_refused_in_a_line(team, fields, said):
    admin = team.colleague(org_role="admin")

    refusal = admin.refusal("profiles", name="p", model="m", secret_name="key", **fields)

    assert said in refusal["message"]


@pytest.mark.parametrize(
    ("provider", "given", "code"),
    [
        ("anthropic", {"api_key": "sk-ant-oat01-for-tests"}, "subscription_token"),
        ("bedrock", {"api_key": "", "cloud_credentials": "one", "region": "a-b-1"}, "wrong_key"),
    ],
)
def test_a_credential_that_may_not_be_used_goes_nowhere(team, repo, model, provider, given, code):
    refusal = team.refusal("runs", **team.order(repo, model=model.choice(provider, **given)))

    assert (refusal["code"], model.requests, team.all("secrets")) == (code, [], [])
