"""What each task asks of a cluster: its image, resources, node, retries and secrets."""

from collections.abc import Callable

from kfp import dsl, kubernetes

from edgeship.components.stages import IMAGE
from edgeship.settings import KubeflowSettings, Node

VOLUME_PATH = "/data"
GPU = "nvidia.com/gpu"
LIGHT, HEAVY = Node(cpus=0.5, gigabytes=1), Node(cpus=2, gigabytes=4)
LIGHT_STAGES = {"inspect", "gather", "gate", "record", "release", "push"}

STORE_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION")
MLFLOW_VARIABLES = tuple(
    f"MLFLOW_{name}"
    for name in ("TRACKING_URI", "TRACKING_USERNAME", "TRACKING_PASSWORD", "TRACKING_TOKEN", "EXPERIMENT_NAME")
)
# Each secret is optional, and goes only to the stages that use it.
AS_VARIABLES = {
    "edgeship-store": (STORE_VARIABLES, {"inspect", "ingest"}),
    "edgeship-mlflow": (MLFLOW_VARIABLES, {"inspect", "compare", "record", "push"}),
    "edgeship-signing": (("EDGESHIP_KEY_PASSWORD",), {"push"}),
}
AS_FILES = {
    "edgeship-registry": ("/secrets/registry", {"compare", "push"}),
    "edgeship-signing": ("/secrets/signing", {"push"}),
}
READS_THE_VOLUME = {"inspect", "ingest", "train", "robustness", "compare"}


def placer(settings: KubeflowSettings) -> Callable[[dsl.PipelineTask, str], dsl.PipelineTask]:
    def place(task: dsl.PipelineTask, name: str) -> dsl.PipelineTask:
        given = settings.nodes.get(name)  # type: ignore[call-overload]
        node = (LIGHT if name in LIGHT_STAGES else HEAVY).model_copy(
            update=given.model_dump(exclude_none=True) if given else {}
        )
        task.set_container_image(node.image or settings.image or IMAGE)
        task.set_cpu_request(f"{node.cpus:g}").set_memory_request(f"{node.gigabytes:g}Gi")
        if node.gpus:
            task.set_accelerator_type(GPU).set_accelerator_limit(node.gpus)
        for label, value in node.selector.items():
            kubernetes.add_node_selector(task, label, value)
        if name != "release":  # It fails when the gate did, which no retry changes.
            task.set_retry(settings.retries, backoff_duration="30s")
        _mount(task, name, settings.volume)
        return task

    return place


def _mount(task: dsl.PipelineTask, stage: str, volume: str | None) -> None:
    for secret, (variables, stages) in AS_VARIABLES.items():
        if stage in stages:
            kubernetes.use_secret_as_env(task, secret, {name: name for name in variables}, optional=True)
    for secret, (path, stages) in AS_FILES.items():
        if stage in stages:
            kubernetes.use_secret_as_volume(task, secret, path, optional=True)
    if stage in AS_FILES["edgeship-registry"][1]:
        task.set_env_variable("DOCKER_CONFIG", AS_FILES["edgeship-registry"][0])
    if volume and stage in READS_THE_VOLUME:
        kubernetes.mount_pvc(task, volume, VOLUME_PATH)
