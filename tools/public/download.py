"""Gets a file by its address, and keeps it only if it has the listed size and SHA-256."""

from __future__ import annotations

import hashlib
import http.client
import urllib.request
from pathlib import Path

TIMEOUT_S = 60


class DownloadError(Exception):
    """The file could not be read, or is not the listed one."""


def download(url: str, size: int, sha256: str, path: Path) -> None:
    """Does nothing if `path` already holds the file."""
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
        return
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_S) as response:
            data = response.read(size + 1)  # one more shows that a file is too long
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(f"cannot read {url}: {error}") from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise DownloadError(f"{url} is not the file of {size} bytes with SHA-256 {sha256}")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(data)
    partial.replace(path)
