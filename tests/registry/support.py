"""A real registry on loopback, and small releases to send through it."""

import base64
import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeship.registry.layout import Layout
from edgeship.registry.oci import VERDICT
from tests.support import command, free_port, listens, program, wait_until


@dataclass
class Registry:
    host: str
    process: subprocess.Popen
    log: Path

    def count(self, text):
        return self.log.read_text().count(text)


@contextmanager
def registry(folder, http=None, **more):
    port, folder = free_port(), folder / "registry"
    folder.mkdir(exist_ok=True)
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "store")}},
        "http": {"addr": f"127.0.0.1:{port}", **(http or {})},
    }
    (folder / "config.yml").write_text(json.dumps(config | more))
    serve = [program("docker-registry"), "serve", folder / "config.yml"]
    with (folder / "log").open("w") as log, subprocess.Popen(serve, stdout=log, stderr=log) as server:
        try:
            wait_until(lambda: listens(port))
            yield Registry(f"127.0.0.1:{port}", server, folder / "log")
        finally:
            server.terminate()


def log_in(folder, host, secret):
    entry = {"auth": base64.b64encode(f"fleet:{secret}".encode()).decode()}
    (folder / "config.json").write_text(json.dumps({"auths": {host: entry}}))


def certificate(folder):
    """And its key."""
    paths = folder / "certificate.pem", folder / "certificate.key"
    request = ["req", "-x509", "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command(program("openssl"), *request, "-out", paths[0], "-keyout", paths[1])
    return paths


def key_pair(folder, name):
    private, public = folder / f"{name}.pem", folder / f"{name}.pub"
    command(program("openssl"), "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", private)
    command("openssl", "ec", "-in", private, "-pubout", "-out", public)
    return private, public


def numbered_release(run, folder, number, change=lambda engine: None):
    """The run's ONNX engine, with files by which `number_of` tells it from the others."""
    engine = shutil.copytree(run.out / "engines/onnx-fp32", folder / f"engine{number}")
    (engine / "number").write_text(str(number))
    (engine / "ballast").write_bytes(np.random.default_rng(number).bytes(1 << 20))
    change(engine)
    layout = Layout(folder / f"release{number}")
    layout.finish([layout.add_part("onnx-fp32", engine, {})], {VERDICT: "pass"})
    return layout.folder


def number_of(device):
    return int((device / "current/number").read_text())
