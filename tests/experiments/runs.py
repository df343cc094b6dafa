from collections import defaultdict

from mlflow import MlflowClient


def recorded_runs(home):
    """A client of the store in `home`, and its runs by kind."""
    client, runs = MlflowClient(f"sqlite:///{home}/mlflow.db"), defaultdict(list)
    for run in client.search_runs([client.get_experiment_by_name("edgeship").experiment_id]):
        runs[run.data.tags["kind"]].append(run)
    return client, runs
