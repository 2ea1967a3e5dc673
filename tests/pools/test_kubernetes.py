"""What is Kubernetes' own, against a real apiserver. The rest is in the contract."""

import base64
import json
import socket
from urllib.parse import urlsplit

from apps.pools import kubernetes
from apps.pools.models import Pool
from tests.pools.node import NAMESPACE
from tests.pools.work import prefer, until_asked_after
from tests.support.agents import ONLY_IMPLEMENT, ONLY_TEST
from tests.support.containers import IMAGE
from tests.support.waiting import eventually

WAY = {"cidr": "192.0.2.0/24", "but": ["192.0.2.128/25"], "ports": [443, 8443]}


def change(team, node, **options):
    """Returns what is then in the way."""
    team.patch(path := f"pools/{node.pool['id']}", options=node.pool["options"] | options)
    return team.post(f"{path}/check")["obstacle"]


def test_a_pod_is_confined_and_waits_for_a_node_while_the_apiserver_is_away(team, repo, node):
    team.post("secrets", name="unrelated", value="of-another-project")
    team.patch(f"pools/{node.pool['id']}", memory_mb=512, disk_mb=100)
    tolerations = [{"key": "agents", "operator": "Exists"}]
    placing = {"node_selector": {"for": "agents"}, "tolerations": tolerations, "pull_secret": "hub"}
    change(team, node, egress=[WAY], cpus=0.1, **placing)
    prefer(team, repo, "cloud")
    node.is_full = True

    run = team.start(repo, workflow=ONLY_IMPLEMENT)
    [secret] = eventually(lambda: node.listed("api/v1", "secrets"))
    [pod] = eventually(lambda: node.listed("api/v1", "pods"))
    [job] = node.listed("apis/batch/v1", "jobs")
    deny_all, policy = node.listed("apis/networking.k8s.io/v1", "networkpolicies")

    order = base64.b64decode(secret["data"]["order.json"]).decode()
    assert "rensei_runner_" in order
    assert "of-another-project" not in order
    assert "rensei_" not in json.dumps(job)
    assert (job["spec"]["backoffLimit"], pod["spec"]["automountServiceAccountToken"]) == (0, False)
    named = {each["name"]: each for each in pod["spec"]["containers"]}
    assert [name for name in named if "'order'" in str(named[name]["volumeMounts"])] == ["runner"]
    assert named["agent"]["resources"]["limits"] == {"cpu": "100m", "memory": "512Mi"}
    assert deny_all["spec"] == {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
    assert policy["spec"]["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert "ingress" not in policy["spec"]
    _, _, listed = policy["spec"]["egress"]
    assert listed["to"] == [{"ipBlock": {"cidr": WAY["cidr"], "except": WAY["but"]}}]

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        assert "does not answer" in change(team, node, server=away)
        lease = until_asked_after(team, run.session())
        assert lease > 200
        assert change(team, node) == ""
    node.is_full = False

    assert run.settle().status == "succeeded"
    assert len(run.sessions()) == 1


def test_a_job_that_no_secret_can_hold_is_refused_before_anything_is_made(team, repo, node):
    prefer(team, repo, "cloud")
    [environment] = team.all("environments")
    variables = {f"PART_{number}": "é" * 4000 for number in range(50)}
    team.patch(f"environments/{environment['id']}", variables=variables)

    run = team.start(repo, workflow=ONLY_TEST)
    said = eventually(lambda: run.sessions() and run.sessions()[0]["reason"])

    assert "over the 1 MiB that a Secret holds" in said
    assert not node.pods
    run.settle()


def test_the_role_reads_no_secret_and_the_namespace_admits_no_privileged_pod(cluster):
    root = {"containers": [{"name": "root", "image": IMAGE}]}
    metadata = {"name": "root", "namespace": NAMESPACE}

    reply = cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": root})

    assert "violates PodSecurity" in reply.text
    with cluster.client(cluster.token_of(NAMESPACE, "rensei-pool")) as pool:
        assert pool.get(f"/api/v1/namespaces/{NAMESPACE}/secrets").status_code == 403


def test_a_check_says_what_is_in_the_way(team, node):
    assert change(team, node) == ""
    assert 'cannot get resource "jobs"' in change(team, node, namespace="default")
    assert "certificate verify failed" in change(team, node, ca_certificate="")
    team.patch(path := f"pools/{node.pool['id']}", credential="expired")
    assert "answered 401" in change(team, node)
    team.patch(path, credential="apiVersion: v1\nkind: Config")
    assert "a service account's token" in change(team, node)
    assert "worker has no Kubernetes" in change(team, node, server="", in_cluster=True)
    assert "either `server` or" in team.refusal(path, "PATCH", options={"image": IMAGE})["message"]


def test_in_a_cluster_it_signs_in_as_its_own_pod(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(kubernetes, "OWN_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(cluster.url).port))
    provider = kubernetes.KubernetesProvider()
    pool = Pool(options={"in_cluster": True, "image": IMAGE}, encrypted_credential="")
    assert "no Kubernetes service account" in provider.obstacle(pool)
    assert not provider.can_be_asked_here(pool)

    (tmp_path / "ca.crt").write_text(cluster.certificate)
    (tmp_path / "token").write_text(cluster.token_of(NAMESPACE, "rensei-pool"))

    assert (provider.can_be_asked_here(pool), provider.obstacle(pool)) == (True, None)
