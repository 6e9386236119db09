"""Corpus archives: downloaded once, resumed after a break, checked, and unpacked."""

import math
import shutil
import tarfile
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

import filelock
import platformdirs
import requests

from unlearnbench.benchmark import Archive
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.hooks import PROJECT
from unlearnbench.keys import file_digest
from unlearnbench.progress import Progress

_CHUNK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 60


def corpus_home() -> Path:
    return platformdirs.user_cache_path(PROJECT) / "corpora"


def _folder(archive: Archive) -> Path:
    return corpus_home() / archive.sha256[:16]


def missing_archives(archives: Sequence[Archive]) -> list[Archive]:
    return [archive for archive in archives if not _folder(archive).exists()]


def download_corpus(archives: Sequence[Archive], progress: Progress) -> list[Path]:
    """The folders that the archives unpack to."""
    home = corpus_home()
    home.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(home / ".lock"):
        for archive in missing_archives(archives):
            file = _folder(archive).with_suffix(".download")
            _download(archive, file, progress)
            _unpack(archive, file, _folder(archive))
    return [_folder(archive) for archive in archives]


def _download(archive: Archive, file: Path, progress: Progress) -> None:
    have = file.stat().st_size if file.exists() else 0
    # Without `identity` a server may compress again, and byte ranges would not count the file's bytes.
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    try:
        with requests.get(archive.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # nothing is left
                return
            response.raise_for_status()
            chunks = math.ceil(int(response.headers.get("Content-Length", 0)) / _CHUNK_BYTES) or None
            with file.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as out:
                for chunk in progress.stream(
                    response.iter_content(_CHUNK_BYTES), chunks, f"{archive.url} (MiB)"
                ):
                    out.write(chunk)
    except requests.RequestException as error:
        raise UnlearnbenchError(
            f"Cannot download {archive.url} ({type(error).__name__}). Run the command again to resume, "
            "or get the corpus yourself and pass --corpus FOLDER."
        ) from error


def _unpack(archive: Archive, file: Path, folder: Path) -> None:
    if file_digest(file) != archive.sha256:
        file.unlink()
        raise UnlearnbenchError(f"{archive.url} arrived with the wrong SHA-256, and was deleted. Try again.")
    partial = folder.with_suffix(".unpacking")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        with tarfile.open(file) as content:
            content.extractall(partial, filter="data")
    except tarfile.TarError as error:
        raise UnlearnbenchError(f"Cannot unpack {archive.url}: {error}.") from error
    partial.rename(folder)
    file.unlink()
