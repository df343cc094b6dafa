"""One repository of an OCI registry, over the distribution API."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import parse_http_list, parse_keqv_list

import httpx

from edgeship.errors import EdgeshipError
from edgeship.registry.credentials import docker_credentials

TIMEOUT = httpx.Timeout(120, connect=10)
GREETING_SECONDS = 10
_NAME_PART = r"[a-z0-9]+(?:(?:\.|_|__|-+)[a-z0-9]+)*"
REFERENCE = re.compile(
    rf"(?P<host>localhost(?::\d+)?|[\w-]+:\d+|[\w-]+(?:\.[\w-]+)+(?::\d+)?|\[[0-9a-f:]+\](?::\d+)?)"
    rf"/(?P<name>{_NAME_PART}(?:/{_NAME_PART})*)(?::(?P<tag>\w[\w.-]{{0,127}}))?",
    re.ASCII,
)


class Reference(NamedTuple):
    host: str
    name: str
    tag: str

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if not (match := REFERENCE.fullmatch(text.removeprefix("oci://"))):
            raise EdgeshipError(
                "The registry reference must be HOST/NAME:TAG, with NAME in lower case and no scheme or password, "
                "such as registry.example.com/fleet/detector:v1."
            )
        return cls(match["host"], match["name"], match["tag"] or "latest")


class Repository:
    def __init__(self, reference: Reference, client: httpx.Client) -> None:
        self.reference, self._client = reference, client

    def has_blob(self, digest: str) -> bool:
        return self.request("HEAD", f"blobs/{digest}", tolerated=404).status_code != 404

    def put_blob(self, digest: str, path: Path) -> None:
        started = self.request("POST", "blobs/uploads/")
        upload = started.url.join(started.headers.get("Location", "")).copy_merge_params({"digest": digest})
        self.request("PUT", upload, path, "application/octet-stream")

    def put_manifest(self, tag_or_digest: str, path: Path, media_type: str) -> None:
        self.request("PUT", f"manifests/{tag_or_digest}", path, media_type)

    def request(
        self, method: str, where: str | httpx.URL, body: Path | None = None, media_type: str = "", tolerated: int = 0
    ) -> httpx.Response:
        """Logs in when the registry asks, also when a token has run out."""
        url = self._client.base_url.join(f"/v2/{self.reference.name}/{where}") if isinstance(where, str) else where
        response = self._send(method, url, body, media_type)
        if response.status_code == 401 and self._is_registry(response.url):
            self.log_in(response.headers.get("WWW-Authenticate", ""))
            response = self._send(method, url, body, media_type)
        if not response.is_success and response.status_code != tolerated:
            raise self._refusal(response)
        return response

    def log_in(self, challenge: str) -> None:
        scheme, _, rest = challenge.partition(" ")
        credentials, fields = docker_credentials(self.reference.host), parse_keqv_list(parse_http_list(rest))
        if scheme.lower() != "bearer":
            self._client.auth = credentials  # type: ignore[assignment]
            return
        realm = httpx.URL(fields.get("realm", ""))
        if realm.scheme not in ("https", self._client.base_url.scheme):
            raise EdgeshipError(f"{self.reference.host} asks for the password without TLS, so it was not sent.")
        query = {"service": fields.get("service", ""), "scope": f"repository:{self.reference.name}:pull,push"}
        self._client.headers.pop("Authorization", None)
        answer = self._client.get(realm.copy_merge_params(query), auth=credentials)
        if not answer.is_success:
            raise self._refusal(answer)
        self._client.headers["Authorization"] = (
            f"Bearer {answer.json().get('token') or answer.json().get('access_token')}"
        )

    def _send(self, method: str, url: httpx.URL, body: Path | None, media_type: str) -> httpx.Response:
        with body.open("rb") if body else nullcontext() as file:
            request = self._client.build_request(
                method, url, content=file, headers={"Content-Type": media_type} if body else {}
            )
            options: dict[str, Any] = {}
            if not self._is_registry(url):  # An upload may go to a storage service, which must not see the secret.
                request.headers.pop("Authorization", None)
                options["auth"] = None
            return self._client.send(request, follow_redirects=body is None, **options)

    def _is_registry(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self._client.base_url.scheme, self._client.base_url.netloc)

    def _refusal(self, response: httpx.Response) -> EdgeshipError:
        host = self.reference.host
        advice = (
            f"Run `docker login {host}`."
            if response.status_code in (401, 403)
            else " ".join(response.text.split())[:200]
        )
        return EdgeshipError(
            f"{host} answered {response.status_code} {response.reason_phrase} for {self.reference.name}. {advice}"
        )


@contextmanager
def repository(reference: Reference, plain_http: bool) -> Iterator[Repository]:
    """Trusts the system's certificates, and those in SSL_CERT_FILE."""
    try:
        base_url = f"{'http' if plain_http else 'https'}://{reference.host}"
        with httpx.Client(base_url=base_url, timeout=TIMEOUT, verify=ssl.create_default_context()) as client:
            remote, greeting = Repository(reference, client), client.get("/v2/", timeout=GREETING_SECONDS)
            if greeting.status_code == 401:
                remote.log_in(greeting.headers.get("WWW-Authenticate", ""))
            yield remote
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        advice = "" if plain_http else " If it has no TLS, use --plain-http or push.plain_http."
        raise EdgeshipError(f"Could not reach the registry {reference.host}: {error}.{advice}") from None
