"""Writes rows in a table's format, as its options say."""

import json
import math
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._errors import BadValue, log
from ._schema import NUMBERS, TEXTS, Type, parse_type
from ._values import misfit, packer, plain, row_values, speller

Cells = Sequence[Sequence[Any]]  # Some rows, a column at a time.

_quote_json = json.JSONEncoder(ensure_ascii=False).encode


class Format:
    """Raises BadValue for what it cannot write."""

    charset = "utf-8"
    marks_row_ends = True  # Otherwise each row needs a message to itself.

    def __init__(self, description: dict[str, Any]) -> None:
        self.names: list[str] = [column["name"] for column in description["columns"]]
        self.types = [parse_type(column["type"]) for column in description["columns"]]
        self.options: dict[str, str] = description["options"]

    def encode_rows(self, rows: Sequence[Any], first: int) -> list[bytes]:
        """Each row's bytes. `first` is the index of the first, for errors."""
        values = _each(lambda row: row_values(row, self.names), rows, first, "")
        return self.encode_cells(list(zip(*values, strict=True)), first)

    def encode_cells(self, cells: Cells, first: int) -> list[bytes]:
        raise BadValue(f"this package cannot write the format {self.options['format']!r}", "send bytes")

    def count_lines(self, payload: bytes) -> int | None:
        """None if the daemon numbers rows instead."""
        return None

    def convert(
        self, index: int, function: Callable[[Any], Any], values: Sequence[Any], first: int
    ) -> list[Any]:
        return _each(function, values, first, f', column "{self.names[index]}"')


def _each(function: Callable[[Any], Any], values: Sequence[Any], first: int, place: str) -> list[Any]:
    done: list[Any] = []
    try:
        done.extend(map(function, values))
    except (ValueError, ArithmeticError) as error:
        raise BadValue(f"row {first + len(done) + 1}{place}: {error}") from None
    return done


class Csv(Format):
    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__(description)
        if self.options.get("csv.charset", "utf-8").lower() != "utf-8":
            self.charset = "cp1252"
        self._delimiter = self._character("field-delimiter", ",")
        self._quote = "" if self._flag("disable-quote-character") else self._character("quote-character", '"')
        self._escape = self._character("escape-character", "").replace(self._quote, "")
        special = f"{self._delimiter}{self._quote}{self._escape}\r\n"
        if self._quote or self._escape:
            special += "\ufeff" + "#" * self._flag("allow-comments")
        if self._quote and self._flag("trim-spaces"):
            special += " \t"
        self._special = re.compile(f"[{re.escape(special)}]")
        self._null = self.options.get("csv.null-literal", "")
        self._spellers = [speller(type_) for type_ in self.types]
        self._nullable = [column["nullable"] for column in description["columns"]]
        has_null_text = "csv.null-literal" in self.options or self._flag("empty-string-as-null")
        # The columns in which an empty field is the empty string, until that has been warned of.
        self._lack_null = {
            i for i, type_ in enumerate(self.types) if type_.kind in TEXTS and not has_null_text
        }
        # What the daemon reads as NULL in each column, quoted or not, until a value has been warned of.
        literal = [self._null] if "csv.null-literal" in self.options else []
        empty = [""] if self._flag("empty-string-as-null") else []
        self._null_texts = [literal + empty if type_.kind in TEXTS else literal for type_ in self.types]

    def _flag(self, key: str) -> bool:
        return self.options.get(f"csv.{key}", "").strip().lower() in ("true", "t", "yes", "y", "1")

    def _character(self, key: str, default: str) -> str:
        text = self.options.get(f"csv.{key}", default)
        return text if len(text) <= 1 else text.encode().decode("unicode_escape")

    def encode_cells(self, cells: Cells, first: int) -> list[bytes]:
        fields = [self._fields(index, values, first) for index, values in enumerate(cells)]
        blank = 2 * self._quote  # An empty line is no row.
        lines = [(line or blank) + "\n" for line in map(self._delimiter.join, zip(*fields, strict=True))]
        return _each(lambda line: line.encode(self.charset), lines, first, "")

    def count_lines(self, payload: bytes) -> int:
        return payload.count(b"\n") + payload.count(b"\r") - payload.count(b"\r\n")

    def _fields(self, index: int, values: Sequence[Any], first: int) -> list[str]:
        texts = self.convert(index, self._spellers[index], values, first)
        if self.types[index].kind in NUMBERS and self.options.get("csv.decimal-separator") == ",":
            texts = [
                text if text is None or isinstance(value, str) else text.replace(".", ",")
                for text, value in zip(texts, values, strict=True)
            ]
        for null_text in self._null_texts[index]:
            if null_text in texts:
                self._report_value_read_as_null(index, null_text, texts, values, first)
        if None in texts:
            if index in self._lack_null:
                self._report_null(index, first + texts.index(None))
            texts = [self._null if text is None else text for text in texts]
        if self._special.search("".join(texts)):
            return self.convert(index, self._protect, texts, first)
        return texts

    def _report_null(self, index: int, row: int) -> None:
        place = f'row {row + 1}, column "{self.names[index]}"'
        if not self._nullable[index]:
            raise BadValue(f"{place}: the column is NOT NULL")
        self._lack_null.remove(index)
        log.warning(
            "%s: NULLs are sent as empty strings; to keep them, give the table a 'csv.null-literal'", place
        )

    def _report_value_read_as_null(
        self, index: int, null_text: str, texts: Sequence[str | None], values: Sequence[Any], first: int
    ) -> None:
        is_text = self.types[index].kind in TEXTS
        for row, (text, value) in enumerate(zip(texts, values, strict=True)):
            # In a column of another type, such a string can only have been meant as NULL.
            if text != null_text or (not is_text and isinstance(value, str | bytes)):
                continue
            option = (
                "null-literal" if text == self.options.get("csv.null-literal") else "empty-string-as-null"
            )
            place = f'row {first + row + 1}, column "{self.names[index]}"'
            fault = f"{place}: {plain(value)!r} is read as NULL under the table's 'csv.{option}'"
            if not self._nullable[index]:
                raise BadValue(f"{fault}, and the column is NOT NULL")
            self._null_texts[index] = [other for other in self._null_texts[index] if other != text]
            log.warning("%s; to keep such values, change that option or use the format 'json'", fault)
            return

    def _protect(self, text: str) -> str:
        if not self._special.search(text):
            return text
        if self._quote:
            text = text.replace(self._escape, 2 * self._escape).replace(self._quote, 2 * self._quote)
            return self._quote + text + self._quote
        if self._escape:
            return self._special.sub(
                lambda found: self._escape + found[0].translate({10: "n", 13: "r"}), text
            )
        raise misfit(text, "possible in CSV with neither a quote nor an escape character")


class Json(Format):
    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__(description)
        self._writers = [_json_writer(type_) for type_ in self.types]
        self._line = _object_template(self.names) + "\n"

    def encode_cells(self, cells: Cells, first: int) -> list[bytes]:
        members = [self.convert(i, self._writers[i], values, first) for i, values in enumerate(cells)]
        return _each(str.encode, [self._line % row for row in zip(*members, strict=True)], first, "")

    def count_lines(self, payload: bytes) -> int:
        return payload.count(b"\n")


def _object_template(names: Sequence[str]) -> str:
    return "{" + ",".join(_quote_json(name).replace("%", "%%") + ":%s" for name in names) + "}"


def _json_writer(type_: Type) -> Callable[[Any], str]:
    spell, is_number = speller(type_), type_.kind in NUMBERS
    members = [_json_writer(member) for member in type_.members]
    template = _object_template(type_.names)

    def scalar(value: Any) -> str:
        if (text := spell(value)) is None:
            return "null"
        is_bare = is_number and type(value) in (int, float) and abs(value) < math.inf
        return text if is_bare else _quote_json(text)  # Any column takes a string that spells its value.

    def key(value: Any) -> str:
        if (text := members[0](value)) == "null":
            raise ValueError("a map's key cannot be NULL")
        return text if text.startswith('"') else _quote_json(text)

    def nested(value: Any) -> str:
        if (value := plain(value)) is None or (isinstance(value, float) and value != value):
            return "null"
        if type_.kind == "ROW":
            fields = zip(members, row_values(value, type_.names), strict=True)
            return template % tuple(write(field) for write, field in fields)
        if type_.kind == "MAP" and isinstance(value, Mapping):
            return "{" + ",".join(f"{key(name)}:{members[1](item)}" for name, item in value.items()) + "}"
        if type_.kind == "ARRAY" and (isinstance(value, list | tuple) or getattr(value, "shape", None)):
            return "[" + ",".join(map(members[0], value)) + "]"
        raise misfit(value, f"of type {type_.kind}")

    return nested if members else scalar


class Packed(Format):
    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__(description)
        self.codes, self.packers = zip(*map(packer, self.types), strict=True)
        self._row = struct.Struct("<" + "".join(self.codes))

    def encode_cells(self, cells: Cells, first: int) -> list[bytes]:
        fields = [self.convert(i, self.packers[i], values, first) for i, values in enumerate(cells)]
        return list(map(self._row.pack, *fields))

    def count_lines(self, payload: bytes) -> int:
        return len(payload) // self._row.size


class Protobuf(Format):
    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__(description)
        self.marks_row_ends = self.options.get("protobuf.framing", "").lower() != "none"
        # The daemon gives the full name, however CREATE TABLE spelled it.
        self._message_name = self.options.get("protobuf.message-class-name")

    def encode_rows(self, rows: Sequence[Any], first: int) -> list[bytes]:
        return _each(self._serialize, rows, first, "")

    def encode_cells(self, cells: Cells, first: int) -> list[bytes]:
        raise BadValue("the table's format is protobuf", "send messages, or their bytes")

    def _serialize(self, message: Any) -> bytes:
        if not hasattr(message, "SerializeToString"):
            raise misfit(message, "a protobuf message")
        name = getattr(getattr(message, "DESCRIPTOR", None), "full_name", None)
        if name and self._message_name and name != self._message_name:
            raise ValueError(f"the table's message is {self._message_name}, not {name}")
        data: bytes = message.SerializeToString()
        if self.marks_row_ends:
            return _varint(len(data)) + data
        if not data:
            raise ValueError("an empty message is no row under 'protobuf.framing' = 'none'")
        return data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def format_of(description: dict[str, Any]) -> Format:
    known = {"csv": Csv, "json": Json, "packed": Packed, "protobuf": Protobuf}
    return known.get(description["options"]["format"], Format)(description)
