"""One repository of an OCI registry, over the distribution API."""

import re
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import parse_http_list, parse_keqv_list

import httpx

from edgeship.errors import EdgeshipError
from edgeship.registry import oci
from edgeship.registry.credentials import docker_credentials

TIMEOUT = httpx.Timeout(6)
"""For connecting, and for each wait for bytes. With one more attempt, a silent registry costs under 15 s."""
UPLOAD_TIMEOUT = httpx.Timeout(300, connect=6)
"""A registry may take long to check and store a large blob."""
_NAME_PART = r"[a-z0-9]+(?:(?:\.|_|__|-+)[a-z0-9]+)*"
REFERENCE = re.compile(
    rf"(?P<host>localhost(?::\d+)?|[\w-]+:\d+|[\w-]+(?:\.[\w-]+)+(?::\d+)?|\[[0-9a-f:]+\](?::\d+)?)"
    rf"/(?P<name>{_NAME_PART}(?:/{_NAME_PART})*)(?::(?P<tag>\w[\w.-]{{0,127}}))?"
    rf"(?:@(?P<digest>{oci.DIGEST_PATTERN}))?",
    re.ASCII,
)


class Interrupted(EdgeshipError):
    """A download broke off, and may be resumed."""


class Reference(NamedTuple):
    host: str
    name: str
    version: str
    """A tag or a digest."""

    def __str__(self) -> str:
        return self.repository + ("@" if ":" in self.version else ":") + self.version

    @property
    def repository(self) -> str:
        return f"{self.host}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if not (match := REFERENCE.fullmatch(text.removeprefix("oci://"))):
            raise EdgeshipError(
                "The registry reference must be HOST/NAME:TAG, with NAME in lower case and no scheme or password, "
                "such as registry.example.com/fleet/detector:v1."
            )
        return cls(match["host"], match["name"], match["digest"] or match["tag"] or "latest")


class Repository:
    def __init__(self, reference: Reference, client: httpx.Client, pushing: bool = False) -> None:
        self.reference, self._client = reference, client
        self._scope = f"repository:{reference.name}:{'pull,push' if pushing else 'pull'}"

    def __str__(self) -> str:
        return self.reference.repository

    def manifest(self, tag_or_digest: str) -> bytes | None:
        accepted = {"Accept": f"{oci.INDEX}, {oci.MANIFEST}"}
        with closing(self._request("GET", f"manifests/{tag_or_digest}", accepted, tolerated=404)) as response:
            content = _start_of(response, oci.LARGEST_DOCUMENT)
        if response.status_code == 404:
            return None
        if not _confirms(response, content):
            raise EdgeshipError(f"The manifest {tag_or_digest[:19]} from {self} arrived damaged. Try again.")
        return content

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        try:
            with closing(
                self._request("GET", f"blobs/{digest}", {"Range": f"bytes={start}-"} if start else {})
            ) as response:
                unwanted = 0 if response.status_code == 206 else start  # Not every server honours a range.
                for chunk in response.iter_bytes():
                    yield chunk[unwanted:]
                    unwanted = max(0, unwanted - len(chunk))
        except httpx.TransportError as error:
            raise Interrupted(f"The download from {self} broke off ({error}). Run it again, and it goes on.") from None

    def has_blob(self, digest: str) -> bool:
        return self._exchange("HEAD", f"blobs/{digest}", tolerated=404).status_code != 404

    def put_blob(self, digest: str, path: Path) -> None:
        started = self._exchange("POST", "blobs/uploads/")
        upload = started.url.join(started.headers.get("Location", "")).copy_merge_params({"digest": digest})
        self._exchange("PUT", upload, {"Content-Type": "application/octet-stream"}, path)

    def put_manifest(self, tag_or_digest: str, content: bytes, media_type: str) -> None:
        # Under a tag the registry has no digest to check the bytes against, but it says which it stored.
        for _ in range(2):
            if _confirms(
                self._exchange("PUT", f"manifests/{tag_or_digest}", {"Content-Type": media_type}, content), content
            ):
                return
        raise EdgeshipError(
            f"{self} stored {tag_or_digest} under another digest, so it is changed on its way. Push again."
        )

    def log_in(self, challenge: str) -> None:
        scheme, _, rest = challenge.partition(" ")
        credentials = docker_credentials(self.reference.host)
        if scheme.lower() != "bearer":
            self._client.auth = credentials  # type: ignore[assignment]
            return
        fields = parse_keqv_list([field for field in parse_http_list(rest) if field.partition("=")[2]])
        realm = httpx.URL(fields.get("realm", ""))
        if realm.scheme not in ("https", self._client.base_url.scheme):
            raise EdgeshipError(f"{self.reference.host} asks for the password without TLS, so it was not sent.")
        self._client.headers.pop("Authorization", None)
        query = {"service": fields.get("service", ""), "scope": self._scope}
        answer = self._client.get(realm.copy_merge_params(query), auth=credentials)
        try:
            token = answer.raise_for_status().json()
            self._client.headers["Authorization"] = f"Bearer {token.get('token') or token['access_token']}"
        except (httpx.HTTPStatusError, ValueError, KeyError, AttributeError):
            raise EdgeshipError(
                f"{realm.host} gave no token ({answer.status_code}). Run `docker login {self.reference.host}`."
            ) from None

    def _exchange(self, *request: Any, **options: Any) -> httpx.Response:
        """For an answer with no body to speak of. Reading it keeps the connection for the next."""
        with closing(self._request(*request, **options)) as response:
            _start_of(response, oci.LARGEST_DOCUMENT)
        return response

    def _request(
        self,
        method: str,
        where: str | httpx.URL,
        headers: dict[str, str] | None = None,
        body: Path | bytes | None = None,
        tolerated: int = 0,
    ) -> httpx.Response:
        """Logs in when the registry asks, also when a token has run out. The caller closes the response."""
        url = self._client.base_url.join(f"/v2/{self.reference.name}/{where}") if isinstance(where, str) else where
        response = self._send(method, url, headers, body)
        if response.status_code == 401 and self._is_registry(response.url):
            response.close()
            self.log_in(response.headers.get("WWW-Authenticate", ""))
            response = self._send(method, url, headers, body)
        if not response.is_success and response.status_code != tolerated:
            with closing(response):
                raise self._refusal(response)
        return response

    def _send(
        self, method: str, url: httpx.URL, headers: dict[str, str] | None, body: Path | bytes | None
    ) -> httpx.Response:
        with body.open("rb") if isinstance(body, Path) else nullcontext(body) as content:
            timeout = TIMEOUT if body is None else UPLOAD_TIMEOUT
            request = self._client.build_request(method, url, content=content, headers=headers, timeout=timeout)
            options: dict[str, Any] = {}
            if not self._is_registry(url):  # An upload may go to a storage service, which must not see the secret.
                request.headers.pop("Authorization", None)
                options["auth"] = None
            return self._client.send(request, stream=True, follow_redirects=body is None, **options)

    def _is_registry(self, url: httpx.URL) -> bool:
        return (url.scheme, url.netloc) == (self._client.base_url.scheme, self._client.base_url.netloc)

    def _refusal(self, response: httpx.Response) -> EdgeshipError:
        host = self.reference.host
        advice = (
            f"Run `docker login {host}`."
            if response.status_code in (401, 403)
            else " ".join(_start_of(response, 200).decode(errors="replace").split())
        )
        return EdgeshipError(
            f"{host} answered {response.status_code} {response.reason_phrase} for {self.reference.name}. {advice}"
        )


def _start_of(response: httpx.Response, most: int) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > most:
            break
    return bytes(content[:most])


def _confirms(response: httpx.Response, content: bytes) -> bool:
    return response.headers.get("Docker-Content-Digest") in (None, oci.digest_of(content))


@contextmanager
def repository(reference: Reference, plain_http: bool, pushing: bool = False) -> Iterator[Repository]:
    """Trusts the system's certificates, and those in SSL_CERT_FILE."""
    try:
        base_url = f"{'http' if plain_http else 'https'}://{reference.host}"
        with httpx.Client(base_url=base_url, timeout=TIMEOUT, verify=ssl.create_default_context()) as client:
            remote, greeting = Repository(reference, client, pushing), client.get("/v2/")
            if greeting.status_code == 401:
                remote.log_in(greeting.headers.get("WWW-Authenticate", ""))
            yield remote
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        advice = "" if plain_http else " If it has no TLS, use --plain-http or push.plain_http."
        raise EdgeshipError(f"Could not reach the registry {reference.host}: {error}.{advice}") from None
