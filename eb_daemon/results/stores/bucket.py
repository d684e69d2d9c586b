"""The `Store` in S3, Google Cloud Storage or Azure."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING

from obstore.store import from_url

from eb_daemon.results.entry import FORMAT, MAX_BYTES, MAX_PER_KEY, is_name
from eb_daemon.results.stores.aws import s3_options

if TYPE_CHECKING:
    from obstore.store import RetryConfig


class BucketStore:
    def __init__(self, url: str, timeout: float) -> None:
        with _as_os_errors():
            options = s3_options() if url.startswith("s3://") else {}
            retries: RetryConfig = {"max_retries": 2, "retry_timeout": timedelta(seconds=timeout)}
            self._bucket = from_url(url.rstrip("/"), retry_config=retries, **options)

    def names(self, key: str) -> list[str]:
        """All three services list in the order of the names, so the first page is the newest."""
        folder = f"v{FORMAT}/{key}/"
        with _as_os_errors():
            page = next(iter(self._bucket.list(folder, chunk_size=2 * MAX_PER_KEY)), ())
        return sorted(filter(is_name, (found["path"].removeprefix(folder) for found in page)))

    def read(self, key: str, name: str) -> bytes:
        content = bytearray()
        with _as_os_errors():
            for chunk in self._bucket.get(f"v{FORMAT}/{key}/{name}").stream(1 << 20):
                content += chunk
                if len(content) > MAX_BYTES:
                    break
        return bytes(content[: MAX_BYTES + 1])

    def write(self, key: str, name: str, content: bytes) -> None:
        with _as_os_errors():
            self._bucket.put(f"v{FORMAT}/{key}/{name}", content, use_multipart=False)

    def remove(self, key: str, name: str) -> None:
        with suppress(FileNotFoundError), _as_os_errors():
            self._bucket.delete(f"v{FORMAT}/{key}/{name}")


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """obstore raises errors of many unrelated types, with a dump after the first paragraph."""
    try:
        yield
    except Exception as error:
        kind = FileNotFoundError if isinstance(error, FileNotFoundError) else OSError
        raise kind(0, " ".join(str(error).partition("\n\nDebug source")[0].split())) from error
