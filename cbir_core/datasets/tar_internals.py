"""Every use of tarfile's private API: `TarInfo._proc_member` and `TarFile.offset`."""

import tarfile
from typing import Any, cast

from .. import limits

MAX_HEADER_BYTES = 10 * limits.MB


class BoundedTarInfo(tarfile.TarInfo):
    """Refuses an oversized long name or extended header, which tarfile would read into memory."""

    def _proc_member(self, archive: Any) -> tarfile.TarInfo:
        if self.type in b"LKxXg":
            header_bytes = archive.fileobj.tell() - archive.offset + self.size
            limits.check_size_limit("An entry's header takes", header_bytes, MAX_HEADER_BYTES)
        return cast(Any, super())._proc_member(archive)


def has_end_marker(archive: Any) -> bool:
    """Call after the last member. tarfile itself accepts an archive that is truncated between members."""
    archive.fileobj.seek(archive.offset)
    return archive.fileobj.read(tarfile.BLOCKSIZE) == bytes(tarfile.BLOCKSIZE)
