"""Submits the pipeline to a Kubeflow Pipelines server."""

import os
import re
import ssl
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import httpx
import kfp
from kfp_server_api import ApiException
from urllib3.exceptions import HTTPError

from edgeship.errors import EdgeshipError, listing
from edgeship.ingest.object_store import is_uri
from edgeship.pipelines.inputs import folder_in_service, named_paths
from edgeship.pipelines.kubeflow import compile_pipeline
from edgeship.pipelines.kubeflow_nodes import VOLUME_PATH
from edgeship.settings import Settings
from edgeship.terminal import say

TOKEN, COOKIES = "KF_PIPELINES_TOKEN", "KF_PIPELINES_COOKIES"
ENDED = {"SUCCEEDED", "FAILED", "CANCELED", "SKIPPED", "ERROR"}
POLL_SECONDS = 3
POLLS_THAT_MAY_FAIL = 20
CRON_FIELD = re.compile(r"((\*|\?|\d+|[a-z]{3})(-(\d+|[a-z]{3}))?(/\d+)?(,|$))+", re.IGNORECASE)
CRON_RANGES = ((0, 59), (0, 59), (0, 23), (1, 31), (1, 12), (0, 6))


def submit(
    data: str | None,
    settings: Settings,
    host: str,
    namespace: str | None,
    experiment: str,
    cron: str | None,
    wait: bool,
) -> None:
    _check(data, settings, host)
    if cron and wait:
        raise EdgeshipError("A recurring run has no end to wait for. Leave out --wait or --cron.")
    schedule, name = _with_seconds(cron) if cron else None, time.strftime("edgeship %Y-%m-%d %H:%M:%S")
    with tempfile.TemporaryDirectory() as scratch, _explained(host):
        _greet(host)
        compile_pipeline(data, settings, package := Path(scratch, "pipeline.yaml"))
        client = kfp.Client(
            host,
            namespace=namespace or "kubeflow",
            existing_token=os.environ.get(TOKEN),
            cookies=os.environ.get(COOKIES),
            ssl_ca_cert=os.environ.get("SSL_CERT_FILE"),
            verify_ssl=True,
        )
        # enable_caching is not passed: it would override the tasks that must never be cached.
        job = {
            "experiment_id": client.create_experiment(experiment, namespace=namespace).experiment_id,
            "job_name": name,
            "pipeline_package_path": str(package),
        }
        if schedule:
            made = client.create_recurring_run(
                **job, cron_expression=schedule, no_catchup=True, params={"only_if_changed": True}
            )
            say(f"Scheduled. It retrains only on a change: {host}/#/recurringrun/details/{made.recurring_run_id}")
            return
        run_id = client.run_pipeline(**job).run_id
        say(f"Submitted: {host}/#/runs/details/{run_id}")
        if wait:
            _wait(client, run_id)


def _check(data: str | None, settings: Settings, host: str) -> None:
    parts = urlsplit(host)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise EdgeshipError(
            f"--host must be a URL such as https://kubeflow.example.com/pipeline. A token goes in {TOKEN}."
        )
    paths = {**named_paths(settings), "push.key": settings.push.key, "gate.in_service": folder_in_service(settings)}
    problems = [
        f"{key} is {path}, but must be an absolute path in the image, in a secret or under {VOLUME_PATH}."
        for key, path in paths.items()
        if path and not PurePosixPath(path).is_absolute()
    ]
    if data and not is_uri(data) and not (settings.kubeflow.volume and PurePosixPath(data).is_relative_to(VOLUME_PATH)):
        problems.insert(
            0,
            f"DATA is {data}, but must be a URI such as s3://bucket/labels, "
            f"or lie under {VOLUME_PATH} with kubeflow.volume set.",
        )
    if problems:
        raise listing("The cluster cannot see this machine's files, so nothing was submitted:", problems)


def _greet(host: str) -> None:
    """KFP's client waits without limit for a silent server, and takes a log-in page for an answer."""
    headers = {"Authorization": f"Bearer {os.environ[TOKEN]}"} if os.environ.get(TOKEN) else {}
    headers |= {"Cookie": os.environ[COOKIES]} if os.environ.get(COOKIES) else {}
    answer = httpx.get(f"{host}/apis/v2beta1/healthz", headers=headers, timeout=10, verify=ssl.create_default_context())
    if not answer.is_success or answer.text.lstrip().startswith("<"):
        raise EdgeshipError(
            f"{host} does not answer as Kubeflow Pipelines does ({answer.status_code}). It often lies under /pipeline; "
            f"if it wants a log-in, set {TOKEN} or {COOKIES}."
        )


def _with_seconds(cron: str) -> str:
    """KFP's schedules begin with the second, so it would run a usual `0 2 * * *` every hour."""
    fields = ["0", *fields] if len(fields := cron.split()) == 5 else fields
    if len(fields) != len(CRON_RANGES) or not all(
        CRON_FIELD.fullmatch(field) and all(low <= int(each) <= high for each in re.findall(r"(?<![/\d])\d+", field))
        for field, (low, high) in zip(fields, CRON_RANGES, strict=True)
    ):
        raise EdgeshipError(f"--cron is {cron!r}, but must be `minute hour day month weekday`, such as '0 2 * * *'.")
    return " ".join(fields)


def _wait(client: kfp.Client, run_id: str) -> None:
    """The client's own wait returns normally from a failed run, and never from a cancelled one."""
    state, failures = None, 0
    while state not in ENDED:
        time.sleep(POLL_SECONDS if state or failures else 0)
        try:
            run, failures = client.get_run(run_id), 0
        except (ApiException, HTTPError):
            if (failures := failures + 1) == POLLS_THAT_MAY_FAIL:
                raise
            continue
        if (now := run.state or "PENDING") != state:
            say(f"The run is {now.lower()}." if now not in ENDED else f"The run ended: {now.lower()}.")
        state = now
    if state != "SUCCEEDED":
        tasks = run.run_details.task_details if run.run_details else None
        failed = sorted({task.display_name for task in tasks or () if task.state == "FAILED"})
        cause = f" Failed tasks: {', '.join(failed)}." if failed else ""
        raise EdgeshipError(
            f"The run {run_id} did not succeed.{cause} {run.error.message if run.error else ''}".strip()
        )


@contextmanager
def _explained(host: str) -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        advice = f"Set {TOKEN} or {COOKIES}, and --namespace." if error.status in (401, 403) else f"{error.body!s:.300}"
        raise EdgeshipError(f"{host} answered {error.status} {error.reason}. {advice}") from None
    except (HTTPError, httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        raise EdgeshipError(f"Could not reach Kubeflow Pipelines at {host}: {error}") from None
