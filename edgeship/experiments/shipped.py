"""Which inputs have been shipped. A cluster has no other memory that lasts from run to run."""

from edgeship.experiments.store import experiment, has_store

TAG = "shipped_inputs"


def mark_shipped(run_id: str, inputs_digest: str) -> None:
    if has_store():  # With no server, the run lies on another task's disk.
        with experiment() as (client, _):
            client.set_tag(run_id, TAG, inputs_digest)


def was_shipped(inputs_digest: str) -> bool:
    if not has_store():
        return False
    with experiment() as (client, experiment_id):
        return bool(client.search_runs([experiment_id], f"tags.{TAG} = '{inputs_digest}'", max_results=1))
