import re
import subprocess

import kubernetes_validate
import pytest
import redis
import yaml

from app.process.shared import GRACE_SECONDS
from app.settings import Settings, read_settings
from tests.deploy.deployed import KUSTOMIZATIONS, ROOT, parse_command, pods, rendered
from tests.redis_servers import HOST, free_port, require, wait_until

OLDEST, NEWEST = "1.27", kubernetes_validate.utils.latest_version()

everywhere = pytest.mark.parametrize("folder", KUSTOMIZATIONS)
serving = pytest.mark.parametrize("folder", ["k8s", "k8s/overlays/gpu"])


def only_container(owner):
    (pod,) = pods(owner)
    (container,) = pod["containers"]
    return container


def claim_at(owner, path):
    """The claim that is mounted at `path`, and whether it can be written."""
    (pod,) = pods(owner)
    (mount,) = (own for own in only_container(owner)["volumeMounts"] if own["mountPath"] == path)
    (volume,) = (own for own in pod["volumes"] if own["name"] == mount["name"])
    return volume["persistentVolumeClaim"]["claimName"], not mount.get("readOnly")


def variables_of(owner):
    return {entry["name"]: entry.get("value") for entry in only_container(owner)["env"]}


def labels_of(owner):
    return owner["spec"]["template"]["metadata"]["labels"]


@everywhere
def test_objects_follow_the_oldest_and_newest_schemas(folder):
    assert rendered(folder)
    objects = [found for found in rendered(folder).values() if found["kind"] != "RayJob"]  # no schema here
    objects += [{"apiVersion": "v1", "kind": "Pod", "spec": pod} for pod in pods(rendered(folder))]
    for found in objects:
        for version in (OLDEST, NEWEST):
            kubernetes_validate.validate(found, version, strict=True)


def test_a_misspelt_field_would_not_pass():
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": {"maxUnavailible": 1}}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(budget, NEWEST, strict=True)


@everywhere
def test_pods_are_confined_and_mount_volumes_that_exist(folder):
    for pod in pods(rendered(folder)):
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert pod["enableServiceLinks"] is False
        for claim in filter(None, (volume.get("persistentVolumeClaim") for volume in pod.get("volumes", []))):
            assert ("PersistentVolumeClaim", claim["claimName"]) in rendered("k8s") | rendered(folder)
        for container in pod["containers"]:
            assert container["securityContext"] == {
                "readOnlyRootFilesystem": True,
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            }
            assert container["resources"]["requests"]["cpu"]
            assert container["resources"]["limits"]["memory"]


@everywhere
def test_images_and_commands_exist(folder):
    targets = re.findall(r"^FROM \S+ AS (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    ours = [c for pod in pods(rendered(folder)) for c in pod["containers"] if "aha-" in c["image"]]
    assert ours
    for container in ours:
        assert re.fullmatch(r".+/aha-([a-z-]+):.+", container["image"])[1] in targets
        program, *arguments = container.get("command", ["aha"]) + container.get("args", [])
        if program == "aha" and "/aha-ray:" not in container["image"]:  # whose commands KubeRay writes
            parse_command(arguments)


@everywhere
def test_secrets_stay_out_of_the_repository(folder):
    assert "Secret" not in {kind for kind, _ in rendered(folder)}
    for pod in pods(rendered(folder)):
        for entry in (entry for container in pod["containers"] for entry in container.get("env", [])):
            if re.search("KEY|PASSWORD|AUTH", entry["name"]):
                assert entry["valueFrom"]["secretKeyRef"].keys() == {"name", "key"}  # so not optional


@serving
def test_the_service_accepts_its_settings_and_has_time_to_stop(folder, monkeypatch):
    deployment = rendered(folder)["Deployment", "aha"]
    container = only_container(deployment)
    for entry in container["env"]:
        monkeypatch.setenv(entry["name"], entry.get("value", "secret"))
    settings = read_settings()
    assert settings.api_keys and not settings.allow_anonymous
    assert settings.port == container["ports"][0]["containerPort"]
    assert str(settings.workers) == container["resources"]["requests"]["cpu"]
    assert str(settings.models) in [mount["mountPath"] for mount in container["volumeMounts"]]
    assert (settings.device == "cuda") == ("nvidia.com/gpu" in container["resources"]["limits"])
    assert (settings.device == "cuda") == ("gpu" in container["image"]) == ("gpu" in folder)
    grace = deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]
    assert grace > settings.drain_seconds + GRACE_SECONDS
    probes = [container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")]
    assert probes == ["/readyz", "/readyz", "/healthz"]


@serving
def test_retraining_reads_the_services_journal_and_writes_its_bundles(folder):
    objects = rendered(folder)
    service, nightly = objects["Deployment", "aha"], objects["CronJob", "aha-retrain"]
    command, *arguments = only_container(nightly)["args"]
    flags, variables = dict(zip(arguments[::2], arguments[1::2], strict=True)), variables_of(service)
    assert command == "retrain"
    assert "/aha-training:" in only_container(nightly)["image"]
    assert nightly["spec"]["concurrencyPolicy"] == "Forbid"
    assert claim_at(service, variables["AHA_JOURNAL"]) == ("aha-journal", True)
    assert claim_at(nightly, flags["--journal"]) == ("aha-journal", True)
    assert claim_at(service, variables["AHA_MODELS"]) == ("aha-models", False)
    assert claim_at(nightly, flags["--models"]) == ("aha-models", True)
    assert objects["PersistentVolumeClaim", "aha-journal"]["spec"]["accessModes"] == ["ReadWriteMany"]
    assert len({pod["securityContext"]["runAsUser"] for pod in pods([service, nightly])}) == 1


def test_a_job_gives_every_shared_volume_to_the_pods_user():
    job = yaml.safe_load((ROOT / "k8s/own-volumes.yaml").read_text())
    for version in (OLDEST, NEWEST):
        kubernetes_validate.validate(job, version, strict=True)
    (pod,) = pods(rendered("k8s")["Deployment", "aha"])
    owner, *paths = re.search("chown (.*);", only_container(job)["command"][-1])[1].split()
    assert owner == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])
    claims = {name for kind, name in rendered("k8s") if kind == "PersistentVolumeClaim"}
    assert {claim_at(job, path) for path in paths} == {(claim, True) for claim in claims}


def test_the_admin_pod_has_what_comparing_needs():
    admin = rendered("k8s/admin")["Pod", "aha-admin"]
    assert "/aha-training:" in only_container(admin)["image"]
    assert claim_at(admin, variables_of(admin)["AHA_JOURNAL"]) == ("aha-journal", False)


@serving
def test_selectors_find_their_pods(folder):
    objects = rendered(folder)
    aha, store = labels_of(objects["Deployment", "aha"]), labels_of(objects["StatefulSet", "aha-redis"])
    assert objects["Service", "aha"]["spec"]["selector"] == aha
    assert objects["Service", "aha-redis"]["spec"]["selector"] == store
    assert objects["PodDisruptionBudget", "aha"]["spec"]["selector"]["matchLabels"] == aha
    target = objects["HorizontalPodAutoscaler", "aha"]["spec"]["scaleTargetRef"]
    assert "replicas" not in objects[target["kind"], target["name"]]["spec"]

    ours, theirs = (objects["NetworkPolicy", name]["spec"] for name in ("aha", "aha-redis"))
    assert ours["ingress"][0]["ports"] == [{"port": Settings.model_fields["port"].default}]
    assert ours["podSelector"] == theirs["ingress"][0]["from"][0]["podSelector"] == {"matchLabels": aha}
    assert theirs["podSelector"] == ours["egress"][0]["to"][0]["podSelector"] == {"matchLabels": store}


def test_the_ray_job_trains_on_the_bundles_volume_and_tells_nobody():
    job = rendered("k8s/ray")["RayJob", "aha-train-ray"]["spec"]
    program, *arguments = job["entrypoint"].split()
    assert program == "aha" and "--ray" in arguments
    parse_command(arguments)
    cluster = job["rayClusterSpec"]
    assert f"ray=={cluster['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    assert cluster["authOptions"] == {"mode": "token"}
    nodes = [group["template"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])]
    for node in nodes:
        claims = {own["name"]: own.get("persistentVolumeClaim") for own in node["spec"]["volumes"]}
        mounts = {own["mountPath"]: claims[own["name"]] for own in only_container(node)["volumeMounts"]}
        assert mounts[arguments[arguments.index("--models") + 1]] == {"claimName": "aha-models"}
    policy = rendered("k8s/ray")["NetworkPolicy", "aha-ray"]["spec"]
    for pod in (*nodes, job["submitterPodTemplate"]):
        assert {"name": "RAY_USAGE_STATS_ENABLED", "value": "0"} in only_container(pod)["env"]
        assert {"name": "RAY_USAGE_STATS_REPORT_URL", "value": "nowhere"} in only_container(pod)["env"]
        assert policy["podSelector"] == {"matchLabels": pod["metadata"]["labels"]}
    for rule in policy["egress"]:
        assert rule.get("to") == [{"podSelector": policy["podSelector"]}] or {
            port["port"] for port in rule["ports"]
        } == {53}


def test_redis_starts_with_its_arguments_and_wants_the_password(tmp_path):
    require("redis-server")
    container = only_container(rendered("k8s")["StatefulSet", "aha-redis"])
    password, port = "two words", free_port()
    arguments = [argument.replace("$(REDISCLI_AUTH)", password) for argument in container["args"]]
    command = [*container["command"], *arguments, "--bind", HOST, "--port", str(port)]
    with (
        subprocess.Popen(command, cwd=tmp_path) as server,
        redis.Redis(HOST, port, password=password) as client,
    ):
        try:
            wait_until(client.ping, "redis-server answers")
            assert client.config_get("appendonly", "maxmemory-policy") == {
                "appendonly": "yes",
                "maxmemory-policy": "noeviction",
            }
            with pytest.raises(redis.AuthenticationError):
                redis.Redis(HOST, port, protocol=2, retry=None).ping()
        finally:
            server.kill()


def test_the_consumer_shares_the_services_store_and_journal():
    objects = rendered("k8s/overlays/kafka")
    service, consumer = objects["Deployment", "aha"], objects["Deployment", "aha-consumer"]
    ours, theirs = variables_of(consumer), variables_of(service)
    assert consumer["metadata"]["namespace"] == service["metadata"]["namespace"]
    assert ours["AHA_REDIS_URL"] == theirs["AHA_REDIS_URL"]
    assert claim_at(consumer, ours["AHA_JOURNAL"]) == claim_at(service, theirs["AHA_JOURNAL"])
    assert int(ours["AHA_METRICS_PORT"]) == only_container(consumer)["ports"][0]["containerPort"]
    (rule,) = objects["NetworkPolicy", "aha-redis-from-consumer"]["spec"]["ingress"]
    assert rule["from"] == [{"podSelector": {"matchLabels": labels_of(consumer)}}]
