"""The folder in which a device keeps its engine. One rename of the link `current` is the whole of a switch."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from edgeship.errors import EdgeshipError
from edgeship.formats.folders import file_digest, whole_file
from edgeship.formats.model import CURRENT, ModelSpec
from edgeship.formats.record import Record
from edgeship.registry.choice import fastest_first, first_that_runs
from edgeship.registry.fetch import Release, open_release
from edgeship.registry.signing import check_signature, read_public_key
from edgeship.runtime.region_detector import RegionDetector
from edgeship.split.detector import SplitDetector
from edgeship.terminal import say

VERSIONS, DOWNLOADS, TRUSTED_KEY, LOCK = "versions", "downloads", "trusted.pem", ".edgeship-device"
ENGINE = "engine"
VERSIONS_KEPT = 3
SERVER_HALF = "split"


class Pulled(Record):
    FILE = "pulled.json"
    FOLDER = "an engine that `edgeship pull` fetched"

    release: str
    target: str
    runtime: str | None
    files: dict[str, str]
    previous: str | None
    """The version that it replaced."""

    def holds(self, release: Release, target: str) -> bool:
        return (self.release, self.target) == (release.digest, target)

    def __str__(self) -> str:
        return f"{self.target} of release {self.release[:19]}"


def pull(
    where: str,
    folder: Path,
    target: str | None = None,
    plain_http: bool = False,
    key: Path | None = None,
    runtime: str | None = None,
) -> None:
    with _device(folder), _trusted_release(where, plain_http, folder, key) as release:
        target = target or _choose_target(release, runtime)
        intact = next(filter(_is_intact, _history(folder)), None)
        if intact and intact == _current(folder) and (held := Pulled.read(intact)).holds(release, target):
            _self_check(intact, runtime)
            say(f"{folder} already holds {held}.")
            return
        pulled = _install(release, target, runtime, folder, intact.name if intact else None)
    say(f"{folder} now holds {pulled}." + (" Its signature is good." if (folder / TRUSTED_KEY).exists() else ""))


def rollback(folder: Path) -> None:
    if _current(folder) is None:
        raise EdgeshipError(f"{folder} holds no engine from `edgeship pull`, so there is nothing to roll back.")
    with _device(folder):
        if not (earlier := _history(folder)[1:]):
            raise EdgeshipError(f"{folder} holds no earlier engine. Pull the release that you want, by tag or digest.")
        if not _is_intact(earlier[0]):
            raise EdgeshipError(f"The earlier engine in {earlier[0]} is damaged, so the current one stays.")
        _self_check(earlier[0], Pulled.read(earlier[0]).runtime)
        _switch(folder, earlier[0])
    say(f"{folder} is back at {Pulled.read(earlier[0])}.")


@contextmanager
def _device(folder: Path) -> Iterator[None]:
    if folder.exists() and not (folder / LOCK).exists() and {path.name for path in folder.iterdir()} - {"lost+found"}:
        raise EdgeshipError(f"{folder} exists and `edgeship pull` did not write it. Choose another --out, or move it.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / LOCK).touch()
    try:
        with FileLock(folder / f"{LOCK}.lock", blocking=False):
            try:
                _remove_unused(folder)
                yield
            finally:
                _remove_unused(folder)
    except Timeout:
        raise EdgeshipError(f"Another pull or rollback is changing {folder}. Wait for it.") from None


@contextmanager
def _trusted_release(where: str, plain_http: bool, folder: Path, key: Path | None) -> Iterator[Release]:
    """A key holds from the moment that it is given, whatever becomes of this pull."""
    if key:
        read_public_key(key)
        _write_durably(folder / TRUSTED_KEY, key.read_bytes())
    with open_release(where, plain_http) as release:
        if (folder / TRUSTED_KEY).exists():
            check_signature(release, folder / TRUSTED_KEY)
        yield release


def _choose_target(release: Release, runtime: str | None) -> str:
    return "onnx-fp32" if runtime == "opencv" else first_that_runs(fastest_first(), release.parts)


def _install(release: Release, target: str, runtime: str | None, folder: Path, previous: str | None) -> Pulled:
    if target == "model":
        raise EdgeshipError("The release's `model` is for train.start_from, and is no engine. Choose another --target.")
    (folder / VERSIONS).mkdir(exist_ok=True)
    version = Path(tempfile.mkdtemp(prefix=f"{release.digest[7:19]}-", dir=folder / VERSIONS))
    version.chmod((folder / VERSIONS).stat().st_mode)  # The program that detects may be another user's.
    files = release.extract(target, version / ENGINE, folder / DOWNLOADS)
    pulled = Pulled(release=release.digest, target=target, runtime=runtime, files=files, previous=previous)
    _write_durably(version / Pulled.FILE, pulled.model_dump_json(indent=1).encode())
    _self_check(version, runtime)
    _switch(folder, version)
    return pulled


def _self_check(version: Path, runtime: str | None) -> None:
    if Pulled.read(version).target == SERVER_HALF:
        SplitDetector.load(version / ENGINE, runtime=runtime).check()
    else:
        RegionDetector.load(version / ENGINE, runtime=runtime)


def _switch(folder: Path, version: Path) -> None:
    """The engine reaches the disk before the link does, so a power cut leaves one whole engine or the other."""
    for parent in (*(path for path in version.rglob("*") if path.is_dir()), version, version.parent):
        _sync(parent)
    if not (folder / ModelSpec.FILE).is_symlink():
        (folder / ModelSpec.FILE).symlink_to(Path(CURRENT, ModelSpec.FILE))
    (link := folder / f".{CURRENT}.next").unlink(missing_ok=True)
    link.symlink_to(Path(VERSIONS, version.name, ENGINE))
    link.replace(folder / CURRENT)
    _sync(folder)


def _current(folder: Path) -> Path | None:
    return folder / (folder / CURRENT).readlink().parent if (folder / CURRENT).is_symlink() else None


def _history(folder: Path) -> list[Path]:
    """The current version, and then each one that the last replaced."""
    versions: list[Path] = []
    version = _current(folder)
    while version and version.is_dir() and len(versions) < VERSIONS_KEPT:
        versions.append(version)
        try:
            previous = Pulled.read(version).previous
        except EdgeshipError:
            break
        version = folder / VERSIONS / previous if previous else None
    return versions


def _is_intact(version: Path) -> bool:
    try:
        return all(file_digest(version / ENGINE / name) == own for name, own in Pulled.read(version).files.items())
    except (EdgeshipError, OSError):
        return False


def _remove_unused(folder: Path) -> None:
    for version in set(folder.glob(f"{VERSIONS}/*")) - set(_history(folder)):
        shutil.rmtree(version, ignore_errors=True)


def _write_durably(path: Path, content: bytes) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(content)
        _sync(partial)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
