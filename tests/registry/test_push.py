import base64
import json
import shutil
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from edgeship import Detector, EdgeshipError
from edgeship.formats.folders import folder_digest
from edgeship.registry.credentials import docker_credentials
from edgeship.registry.fetch import open_release
from edgeship.registry.layout import Layout
from edgeship.registry.oci import VERDICT
from edgeship.registry.release import release
from edgeship.registry.remote import Reference, Repository
from tests.registry.support import certificate, log_in, registry
from tests.scenes import scene
from tests.support import command, edgeship, program


@pytest.fixture(autouse=True)
def _away_from_any_mlflow_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_release_holds_each_engine_whole_with_its_verdict(run):
    with open_release(str(run.out / "release")) as opened, opened.unpacked("tflite-int8") as engine:
        assert folder_digest(engine) == folder_digest(run.out / "engines/tflite-int8")
        assert len(Detector.load(engine)(scene(60)[0])) >= 3
    verdicts = {name: part.annotations.get(VERDICT) for name, part in opened.parts.items()}
    assert verdicts.pop("tensorrt-fp16") in ("unverified-on-target", "pass")
    assert verdicts == {
        "onnx-fp32": "pass",
        "openvino-int8": "pass",
        "tflite-int8": "pass",
        "split": None,
        "model": None,
    }
    assert opened.parts["tensorrt-fp16"].annotations["io.edgeship.hardware"] == "NVIDIA GPU"


def test_the_same_engines_give_the_same_digest_and_a_changed_one_is_refused(run, tmp_path):
    engines = list(shutil.copytree(run.out / "engines", tmp_path / "engines").iterdir())
    release(run.out / "model", run.out / "split", engines, run.out / "evaluation", tmp_path / "again")
    assert Layout(tmp_path / "again").root() == Layout(run.out / "release").root()
    (tmp_path / "engines/onnx-fp32/model.onnx").write_bytes(b"other")
    with pytest.raises(EdgeshipError, match="changed since it was scored"):
        release(run.out / "model", run.out / "split", engines, run.out / "evaluation", tmp_path / "refused")


def test_a_push_arrives_intact_and_a_second_sends_no_blob(run, tmp_path):
    with registry(tmp_path) as server:
        reference = f"{server.host}/fleet/detector:v1"
        edgeship("push", run.out / "release", reference, "--plain-http")
        uploads = server.count('"POST ')
        edgeship("push", run.out / "release", settings=[f"push.reference={reference}", "push.plain_http=true"])
        assert server.count('"POST ') == uploads > 10
        copy = [program("skopeo"), "--insecure-policy", "copy", "--all", "--preserve-digests", "--src-tls-verify=false"]
        command(*copy, f"docker://{reference}", f"oci:{tmp_path}/copy:v1")
    assert folder_digest(tmp_path / "copy/blobs") == folder_digest(run.out / "release/blobs")
    assert "now holds" in edgeship("pull", "copy", "--out", "device").stdout


def test_tls_and_dockers_password_are_used(run, tmp_path):
    authority, key = certificate(tmp_path)
    command(program("htpasswd"), "-Bbc", tmp_path / "users", "fleet", "right-secret")
    tls = {"tls": {"certificate": str(authority), "key": str(key)}}
    with registry(tmp_path, tls, auth={"htpasswd": {"realm": "test", "path": str(tmp_path / "users")}}) as server:
        arguments = ("push", run.out / "release", f"{server.host}/detector")
        trusting = {"DOCKER_CONFIG": str(tmp_path), "SSL_CERT_FILE": str(authority)}
        assert "CERTIFICATE_VERIFY_FAILED" in edgeship(*arguments, succeeds=False).stderr
        log_in(tmp_path, server.host, "wrong-secret")
        refusal = edgeship(*arguments, env=trusting, succeeds=False).stderr
        assert ("docker login" in refusal, "secret" in refusal) == (True, False)
        log_in(tmp_path, server.host, "right-secret")
        assert Layout(run.out / "release").root().digest in edgeship(*arguments, env=trusting).stdout
        edgeship("pull", f"{server.host}/detector", "--out", "device", env=trusting)
    assert len(Detector.load("device")(scene(60)[0])) >= 3


def token_service(authority, key):
    """Anyone may pull, and only the user `fleet` may push."""

    def encoded(content):
        return base64.urlsafe_b64encode(content if isinstance(content, bytes) else json.dumps(content).encode()).rstrip(
            b"="
        )

    class Tokens(BaseHTTPRequestHandler):
        def do_GET(self):
            _, name, actions = parse_qs(urlsplit(self.path).query)["scope"][0].split(":")
            known = self.headers["Authorization"] == "Basic " + base64.b64encode(b"fleet:secret").decode()
            access = [{"type": "repository", "name": name, "actions": actions.split(",") if known else ["pull"]}]
            claims = {"iss": "test", "aud": "test", "exp": int(time.time()) + 300, "access": access}
            header = {"alg": "RS256", "x5c": ["".join(authority.read_text().splitlines()[1:-1])]}
            body = encoded(header) + b"." + encoded(claims)
            signature = serialization.load_pem_private_key(key.read_bytes(), None).sign(
                body, padding.PKCS1v15(), hashes.SHA256()
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"token": (body + b"." + encoded(signature)).decode()}).encode())

    return HTTPServer(("127.0.0.1", 0), Tokens)


def test_bearer_tokens_let_a_user_push_and_anyone_pull(run, tmp_path):
    authority, key = certificate(tmp_path)
    with token_service(authority, key) as tokens:
        threading.Thread(target=tokens.serve_forever, daemon=True).start()
        token = {"realm": f"http://127.0.0.1:{tokens.server_port}/", "service": "test", "issuer": "test"}
        with registry(tmp_path, auth={"token": {**token, "rootcertbundle": str(authority)}}) as server:
            where, nobody = (f"{server.host}/detector:v1", "--plain-http"), {"DOCKER_CONFIG": str(tmp_path / "none")}
            assert "docker login" in edgeship("push", run.out / "release", *where, env=nobody, succeeds=False).stderr
            log_in(tmp_path, server.host, "secret")
            edgeship("push", run.out / "release", *where, env={"DOCKER_CONFIG": str(tmp_path)})
            assert "now holds" in edgeship("pull", *where, "--out", "device", env=nobody).stdout
        tokens.shutdown()


def test_a_token_is_never_shown_to_a_storage_service(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    log_in(tmp_path, "registry.test", "secret")
    seen = set()

    def answer(request):
        seen.add((request.url.host, request.headers.get("Authorization")))
        if request.url.host == "registry.test" and request.headers.get("Authorization") != "Bearer granted":
            return httpx.Response(
                401, headers={"WWW-Authenticate": 'Bearer realm="https://tokens.test/",service="registry"'}
            )
        status = 307 if (request.method, request.url.host) == ("GET", "registry.test") else 200
        return httpx.Response(status, json={"token": "granted"}, headers={"Location": "https://storage.test/a?state=1"})

    client = httpx.Client(base_url="https://registry.test", transport=httpx.MockTransport(answer))
    remote = Repository(Reference.parse("registry.test/detector"), client)
    remote.put_blob("sha256:0", tmp_path / "config.json")
    assert b"".join(remote.chunks("sha256:0", start=2)).startswith(b"token"), "This server ignores ranges."
    assert seen - {("registry.test", None)} == {
        ("registry.test", "Bearer granted"),
        ("tokens.test", "Basic ZmxlZXQ6c2VjcmV0"),
        ("storage.test", None),
    }


def test_a_credential_helper_is_asked(tmp_path, monkeypatch):
    (helper := tmp_path / "docker-credential-test").write_text(
        '#!/bin/sh\nread host\necho "{\\"Username\\": \\"$host\\", \\"Secret\\": \\"s\\"}"'
    )
    helper.chmod(0o755)
    (tmp_path / "config.json").write_text(json.dumps({"credHelpers": {"registry.test": "test"}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert (docker_credentials("registry.test"), docker_credentials("other.test")) == (("registry.test", "s"), None)


def test_a_damaged_release_or_one_that_did_not_pass_moves_no_tag(run, tmp_path):
    copy = shutil.copytree(run.out / "release", tmp_path / "release")
    max((copy / "blobs/sha256").iterdir(), key=lambda path: path.stat().st_size).write_bytes(b"flipped")
    Layout(tmp_path / "ungated").finish([], {})
    with registry(tmp_path) as server:
        for folder, cause in {copy: "damaged", "ungated": "did not pass"}.items():
            assert (
                cause in edgeship("push", folder, f"{server.host}/detector:v1", "--plain-http", succeeds=False).stderr
            )
    assert not list(tmp_path.rglob("tags/v1"))


def test_a_registry_that_never_answers_fails_the_command(run):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        where = f"127.0.0.1:{silent.getsockname()[1]}/detector"
        assert "timed out" in edgeship("pull", where, "--out", "device", "--plain-http", succeeds=False).stderr


@pytest.mark.parametrize(
    "text",
    [
        "detector:v1",
        "fleet/detector",
        "https://host.test/a",
        "host.test/Upper",
        "host.test/../a",
        "me:secret@host.test/a",
        "host.test/a@sha256:0",
    ],
)
def test_a_wrong_reference_is_refused(text):
    with pytest.raises(EdgeshipError, match="HOST/NAME:TAG"):
        Reference.parse(text)
