"""A text file's content, such that what is left alone is written back byte for byte."""

import codecs
from dataclasses import dataclass
from pathlib import Path

from labelproof._util.errors import InputError
from labelproof.io.tables.formats.text import open_file, reading

# These codecs drop a byte-order mark when reading, and write their own.
_KEEPING_THE_MARK = {
    "utf-8-sig": ("utf-8", "utf-8"),
    "utf-16": ("utf-16-le", "utf-16-be"),
    "utf-32": ("utf-32-le", "utf-32-be"),
}


@dataclass(frozen=True)
class Text:
    mark: str
    body: str
    encoding: str

    @classmethod
    def read(cls, path: Path, encoding: str | None) -> "Text":
        with reading(path, encoding), open_file(path, "rb") as file:
            content = file.read()
            name = codecs.lookup(encoding or "utf-8").name
            big_endian = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
            name = _KEEPING_THE_MARK.get(name, (name, name))[big_endian]
            text = content.decode(name)
        mark = "\ufeff" * text.startswith("\ufeff")
        return cls(mark, text[len(mark) :], name)

    def write(self, body: str, path: Path) -> None:
        try:
            content = (self.mark + body).encode(self.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"A label holds {error.object[error.start : error.end]!r}, which the table's "
                f"encoding, {self.encoding}, cannot store. Respell it, or save the table as UTF-8."
            ) from error
        with open_file(path, "wb") as file:
            file.write(content)
