import shutil

from edgeship.formats.dataset import DatasetInfo
from tests.pipelines.servers import object_store
from tests.support import edgeship


def test_a_prefix_or_a_zip_in_a_store_gives_the_same_dataset_as_the_folder(scenes, dataset, tmp_path):
    with object_store(scenes) as (client, variables):
        client.upload_file(shutil.make_archive(tmp_path / "labels", "zip", scenes), "team", "labels.zip")
        for uri in ("s3://team/labels/", "s3://team/labels.zip"):
            edgeship("ingest", uri, "--out", tmp_path / "out", env=variables)
            assert DatasetInfo.read(tmp_path / "out").digest == DatasetInfo.read(dataset).digest
        client.put_object(Bucket="team", Key="odd/../../a.xml", Body=b"")
        for uri, message in {"s3://team/none": "holds nothing", "s3://team/odd": "points outside"}.items():
            assert message in edgeship("ingest", uri, "--out", tmp_path / "out", env=variables, succeeds=False).stderr
