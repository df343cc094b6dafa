"""A registry's user name and secret, from where `docker login` keeps them."""

import base64
import json
import os
import subprocess
from pathlib import Path

from edgeship.errors import EdgeshipError


def docker_credentials(host: str) -> tuple[str, str] | None:
    path = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json")
    if not path.is_file():
        return None
    try:
        config = json.loads(path.read_bytes())
        entries = {key.split("://")[-1].split("/")[0]: (key, entry) for key, entry in config.get("auths", {}).items()}
        server, entry = entries.get(host, (host, {}))
        if helper := config.get("credHelpers", {}).get(host) or config.get("credsStore"):
            return _from_helper(helper, server)
        if entry.get("auth"):
            user, _, secret = base64.b64decode(entry["auth"]).decode().partition(":")
            return user, secret
        return (entry["username"], entry["password"]) if "password" in entry else None
    except (ValueError, AttributeError, KeyError):
        # The cause is left out, since it could quote a secret.
        raise EdgeshipError(f"{path} is not a Docker credential file. Run `docker login {host}` again.") from None


def _from_helper(helper: str, server: str) -> tuple[str, str] | None:
    answer = subprocess.run([f"docker-credential-{helper}", "get"], input=server, capture_output=True, text=True)
    if answer.returncode:  # It holds nothing for this server.
        return None
    found = json.loads(answer.stdout)
    return found["Username"], found["Secret"]
