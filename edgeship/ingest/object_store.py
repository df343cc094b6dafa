"""Data in an object store, through fsspec. Credentials come from the environment, as for the store's own tools."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import text_digest

SCHEMES = ("s3", "gs", "az")
VERSION_FIELDS = ("size", "ETag", "etag", "md5Hash")


def is_uri(data: Path | str) -> bool:
    """Refuses one that cannot be used."""
    if not (match := re.match(r"(\w+)://([^/]*)", str(data))):
        return False
    if match[1] not in SCHEMES or not re.fullmatch(r"[\w.-]+", match[2]) or "?" in str(data):
        # It is not quoted, since it may hold a secret.
        raise EdgeshipError("A URI must be s3://, gs:// or az://BUCKET/PATH, with no credentials or query in it.")
    return True


def listing_digest(uri: str) -> str:
    """Changes with any object's content, and needs no download."""
    with _store(uri) as (_, objects):
        return text_digest(f"{name} {[about.get(key) for key in VERSION_FIELDS]}" for name, about in objects.items())


def download(uri: str, folder: Path) -> Path:
    """Returns the folder, or the zip in it."""
    with _store(uri) as (store, objects):
        if (size := sum(about["size"] for about in objects.values())) > shutil.disk_usage(folder.parent).free / 2:
            raise EdgeshipError(f"{uri} holds {size >> 20:,} MB, and the disk beside --out has less than twice that.")
        for parent in {(folder / name).parent for name in objects}:
            parent.mkdir(parents=True, exist_ok=True)
        store.get([about["name"] for about in objects.values()], [str(folder / name) for name in objects])
    return folder / next(iter(objects)) if len(objects) == 1 else folder


@contextmanager
def _store(uri: str) -> Iterator[tuple[Any, dict[str, dict[str, Any]]]]:
    """The file system, and the objects by their names under the URI."""
    import fsspec

    try:
        store, root = fsspec.url_to_fs(uri.rstrip("/"), use_listings_cache=False)
        objects = {
            key.removeprefix(f"{root}/") if key != root else PurePosixPath(key).name: about
            for key, about in sorted(store.find(root, detail=True).items())
            if about["type"] == "file" and not key.endswith("/")
        }
        if not objects:
            raise EdgeshipError(f"{uri} holds nothing. Check the bucket, the path and the credentials.")
        if outside := [name for name in objects if name.startswith("/") or ".." in name.split("/")]:
            raise EdgeshipError(f"{uri} holds {outside[0]!r}, which points outside it. Rename that object.")
        yield store, objects
    except EdgeshipError:
        raise
    except Exception as error:  # The stores' libraries share no exception type.
        raise EdgeshipError(f"Could not read {uri}: {error}") from error
