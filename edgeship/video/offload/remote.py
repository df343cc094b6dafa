"""A region server on the other side of a link that may fail."""

import time
from typing import Any

import httpx
from pydantic import ValidationError

from edgeship.errors import EdgeshipError
from edgeship.formats.model import ModelSpec

REST_PER_WAIT = 4
"""After a failure the link rests this many times as long as the failure took, so a silent one stalls few frames."""


class LinkFailed(Exception):
    """The device must do without the server for this frame."""

    def __init__(self, reason: str, sent: int = 0) -> None:
        super().__init__(reason)
        self.sent = sent


class Remote:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise EdgeshipError("--server must be a URL such as http://10.0.0.5:8081.")
        self._url, self._client = address, httpx.Client(timeout=timeout)
        self._spec: ModelSpec | None = None
        self._rests_until = 0.0

    def spec(self) -> ModelSpec:
        """Asked anew after each failure, since the server may have come back with another engine."""
        if self._spec is None:
            try:
                self._spec = ModelSpec.model_validate(self._request("GET"))
            except ValidationError:
                raise LinkFailed("it is not this version's `edgeship offload-serve`") from None
        return self._spec

    def answer(self, message: bytes) -> list[dict]:
        return self._request("PUT", message)

    def _request(self, method: str, message: bytes = b"") -> Any:
        if (started := time.monotonic()) < self._rests_until:
            raise LinkFailed("the link rests")
        try:
            return self._client.request(method, self._url, content=message).raise_for_status().json()
        except (httpx.HTTPError, ValueError) as error:
            self._spec, self._rests_until = None, started + (1 + REST_PER_WAIT) * (time.monotonic() - started)
            # httpx's own messages quote the URL, which may hold a password.
            reason = (
                f"HTTP {error.response.status_code}"
                if isinstance(error, httpx.HTTPStatusError)
                else type(error).__name__
            )
            never_left = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise LinkFailed(reason, 0 if never_left else len(message)) from None
