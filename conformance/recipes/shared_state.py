"""What the world remembers from one process of a conversation to the next."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile


@dataclass(frozen=True)
class SharedState:
    """Entries that are written once, in a folder of the kit's. A kill cannot tear one."""

    folder: Path

    def get(self, name: str) -> str | None:
        file = self._file(name)
        return file.read_text() if file.exists() else None

    def setdefault(self, name: str, text: str) -> str:
        """Of two processes that give one name at once, both get the text of the first."""
        with NamedTemporaryFile("w", dir=self.folder) as draft, suppress(FileExistsError):
            print(text, end="", file=draft, flush=True)
            os.link(draft.name, self._file(name))
        return self._file(name).read_text()

    def _file(self, name: str) -> Path:
        return self.folder / hashlib.sha256(ascii(name).encode()).hexdigest()
