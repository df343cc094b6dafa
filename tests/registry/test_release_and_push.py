import base64
import json
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from edgeship import Detector, EdgeshipError
from edgeship.formats.folders import folder_digest
from edgeship.registry.layout import VERDICT, Layout
from edgeship.registry.release import release
from edgeship.registry.remote import Reference, Repository
from tests.scenes import scene
from tests.support import command, edgeship, free_port, listens, program, wait_until


@contextmanager
def registry(folder, http=None, **more):
    port = free_port()
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "store")}},
        "http": {"addr": f"127.0.0.1:{port}", **(http or {})},
    }
    (folder / "config.yml").write_text(json.dumps(config | more))
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            [program("docker-registry"), "serve", folder / "config.yml"], stdout=log, stderr=log
        ) as server,
    ):
        try:
            wait_until(lambda: listens(port))
            yield f"127.0.0.1:{port}"
        finally:
            server.terminate()


def log_in(folder, host, secret):
    (folder / "config.json").write_text(
        json.dumps({"auths": {host: {"auth": base64.b64encode(f"fleet:{secret}".encode()).decode()}}})
    )


def test_a_release_holds_each_engine_whole_with_its_verdict(run, tmp_path):
    layout = Layout(run.out / "release")
    verdicts = {name: part["annotations"].get(VERDICT) for name, part in layout.parts().items()}
    assert verdicts.pop("tensorrt-fp16") in ("unverified-on-target", "pass")
    assert verdicts == {
        "onnx-fp32": "pass",
        "openvino-int8": "pass",
        "tflite-int8": "pass",
        "split": None,
        "model": None,
    }
    layout.extract("tflite-int8", tmp_path)
    assert folder_digest(tmp_path) == folder_digest(run.out / "engines/tflite-int8")
    assert len(Detector.load(tmp_path)(scene(60)[0])) >= 3


def test_the_same_engines_give_the_same_digest_and_a_changed_one_is_refused(run, tmp_path):
    engines = list(shutil.copytree(run.out / "engines", tmp_path / "engines").iterdir())
    release(run.out / "model", run.out / "split", engines, run.out / "evaluation", tmp_path / "again")
    assert Layout(tmp_path / "again").root() == Layout(run.out / "release").root()
    (tmp_path / "engines/onnx-fp32/model.onnx").write_bytes(b"other")
    with pytest.raises(EdgeshipError, match="changed since it was scored"):
        release(run.out / "model", run.out / "split", engines, run.out / "evaluation", tmp_path / "refused")


def test_a_push_arrives_intact_and_a_second_sends_no_blob(run, tmp_path):
    with registry(tmp_path) as host:
        edgeship("push", run.out / "release", f"{host}/fleet/detector:v1", "--plain-http")
        uploads = (tmp_path / "log").read_text().count('"POST ')
        edgeship(
            "push", run.out / "release", settings=[f"push.reference={host}/fleet/detector:v1", "push.plain_http=true"]
        )
        assert (tmp_path / "log").read_text().count('"POST ') == uploads > 10
        copy = [program("skopeo"), "--insecure-policy", "copy", "--all", "--preserve-digests", "--src-tls-verify=false"]
        command(*copy, f"docker://{host}/fleet/detector:v1", f"oci:{tmp_path}/copy:v1")
    assert folder_digest(tmp_path / "copy/blobs") == folder_digest(run.out / "release/blobs")


def test_tls_and_dockers_password_are_used(run, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["req", "-x509", "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command(program("openssl"), *request, "-keyout", key, "-out", certificate)
    command(program("htpasswd"), "-Bbc", tmp_path / "users", "fleet", "right-secret")
    tls, auth = (
        {"tls": {"certificate": str(certificate), "key": str(key)}},
        {"htpasswd": {"realm": "test", "path": str(tmp_path / "users")}},
    )
    with registry(tmp_path, tls, auth=auth) as host:
        arguments, trusting = (
            ("push", run.out / "release", f"{host}/detector"),
            {"DOCKER_CONFIG": str(tmp_path), "SSL_CERT_FILE": str(certificate)},
        )
        assert "CERTIFICATE_VERIFY_FAILED" in edgeship(*arguments, succeeds=False).stderr
        log_in(tmp_path, host, "wrong-secret")
        refusal = edgeship(*arguments, env=trusting, succeeds=False).stderr
        assert ("docker login" in refusal, "secret" in refusal) == (True, False)
        log_in(tmp_path, host, "right-secret")
        assert Layout(run.out / "release").root()["digest"] in edgeship(*arguments, env=trusting).stdout


def test_a_bearer_token_is_fetched_and_never_shown_to_a_storage_service(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    log_in(tmp_path, "registry.test", "secret")
    seen = {}

    def answer(request):
        seen[request.url.host] = request.headers.get("Authorization")
        if request.url.host == "registry.test" and seen["registry.test"] != "Bearer granted":
            return httpx.Response(
                401, headers={"WWW-Authenticate": 'Bearer realm="https://tokens.test/",service="registry"'}
            )
        return httpx.Response(
            200, json={"token": "granted"}, headers={"Location": "https://storage.test/upload?state=1"}
        )

    client = httpx.Client(base_url="https://registry.test", transport=httpx.MockTransport(answer))
    Repository(Reference.parse("registry.test/detector"), client).put_blob("sha256:0", tmp_path / "config.json")
    assert seen == {"registry.test": "Bearer granted", "tokens.test": "Basic ZmxlZXQ6c2VjcmV0", "storage.test": None}


def test_a_damaged_release_moves_no_tag(run, tmp_path):
    copy = shutil.copytree(run.out / "release", tmp_path / "release")
    max((copy / "blobs/sha256").iterdir(), key=lambda path: path.stat().st_size).write_bytes(b"flipped")
    with registry(tmp_path) as host:
        assert "damaged" in edgeship("push", copy, f"{host}/detector:v1", "--plain-http", succeeds=False).stderr
    assert not list(tmp_path.rglob("tags/v1"))


@pytest.mark.parametrize(
    "text",
    [
        "detector:v1",
        "fleet/detector",
        "https://host.test/a",
        "host.test/Upper",
        "host.test/../a",
        "me:secret@host.test/a",
    ],
)
def test_a_wrong_reference_is_refused(text):
    with pytest.raises(EdgeshipError, match="HOST/NAME:TAG"):
        Reference.parse(text)
