"""A file that an action gives in the place of JSON, and that is passed on part by part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote, unquote

#: Carries a download's `note`, percent-encoded.
NOTE_HEADER = "x-driftwatch-note"
_TYPE, _LENGTH = "content-type", "content-length"


@dataclass(frozen=True)
class Download(Iterator[bytes]):
    """The parts of a file, and what its HTTP headers say."""

    parts: Iterator[bytes]
    media_type: str
    size: int | None = None
    #: Says what the file lacks, if anything.
    note: str | None = None

    def __next__(self) -> bytes:
        return next(self.parts)

    @property
    def headers(self) -> dict[str, str]:
        """With the length among them, no proxy can pass off a file that was cut short as a whole one."""
        optional = {_LENGTH: self.size, NOTE_HEADER: self.note and quote(self.note, safe=" ,:;'")}
        given = {name: str(value) for name, value in optional.items() if value is not None}
        return {_TYPE: self.media_type, "cache-control": "no-store", **given}

    @classmethod
    def received(cls, parts: Iterator[bytes], headers: Mapping[str, str]) -> "Download":
        is_sized = _LENGTH in headers and "content-encoding" not in headers
        size = int(headers[_LENGTH]) if is_sized else None
        return cls(
            parts, headers.get(_TYPE, "application/octet-stream"), size, unquote(headers.get(NOTE_HEADER, "")) or None
        )
