"""Splitting JSON text into records: objects that follow one another, or that a list holds."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO, TypeAlias

from hyperkernels.runtime.errors import InputError
from hyperkernels.tables.limits import MAX_ROW_BYTES

Record: TypeAlias = dict[str, Any]

CHUNK_CHARACTERS = 2**21

_MARK = re.compile(r"[^ \t\r\n\ufeff]")  # joined files keep their byte order marks
_LONGEST_TOKEN = len("-Infinity")
_decode = json.JSONDecoder().raw_decode


class RecordReader:
    """Reads the records of `text`, of which it holds little more than the longest allowed."""

    def __init__(self, text: TextIO, label: str) -> None:
        self.text, self.label = text, label
        self.buffer, self.position, self.ended = "", 0, False
        self.n_discarded = 0  # characters before the buffer
        self.line, self.counted = 1, 0  # the line on which the position `counted` lies
        self.has_list = False

    def chunks(self) -> Iterator[tuple[list[Record], list[int]]]:
        """Records, and their numbers: a record's place in its list, or else its first line."""
        records, numbers, end = [], [], CHUNK_CHARACTERS
        for record, number in self._records():
            records.append(record)
            numbers.append(number)
            if (offset := self.n_discarded + self.position) >= end:
                yield records, numbers
                records, numbers, end = [], [], offset + CHUNK_CHARACTERS
        yield records, numbers

    def _records(self) -> Iterator[tuple[Record, int]]:
        n_listed = 0
        while mark := self._next_mark():
            if mark != "[":
                line = self._line_at(self.position)
                yield self._record(), line
                continue
            self.has_list = True
            self.position += 1
            while self._next_mark() != "]":
                n_listed += 1
                yield self._record(), n_listed
                if (mark := self._next_mark()) == ",":
                    self.position += 1
                elif mark != "]":
                    raise self._fault("Expecting ',' or ']'", self.position)
            self.position += 1

    def _next_mark(self) -> str:
        """Move to the next character that is no space, and return it; "" at the end."""
        while True:
            found = _MARK.search(self.buffer, self.position)
            self.position = found.start() if found else len(self.buffer)
            if self.ended or len(self.buffer) - self.position > MAX_ROW_BYTES:
                return found[0] if found else ""
            self._read_on()

    def _read_on(self) -> None:
        self._line_at(self.position)
        more = self.text.read(MAX_ROW_BYTES)
        self.buffer, self.ended = self.buffer[self.position :] + more, not more
        self.n_discarded += self.position
        self.position = self.counted = 0

    def _record(self) -> Record:
        start = self.position
        try:
            record, self.position = _decode(self.buffer, start)
        except json.JSONDecodeError as error:
            at_end = len(self.buffer) - error.pos <= _LONGEST_TOKEN
            if not self.ended and (at_end or error.msg.startswith("Unterminated")):
                raise self._too_long(start) from None
            raise self._fault(error.msg, start) from None
        except RecursionError:
            raise self._fault("it is nested too deeply", start) from None
        except ValueError:
            raise self._fault("a number has too many digits", start) from None
        if not isinstance(record, dict):
            raise self._fault(f"it is a {type(record).__name__}", start)
        could_be_long = 4 * (self.position - start) > MAX_ROW_BYTES  # at four bytes a character
        if could_be_long and len(self.buffer[start : self.position].encode()) > MAX_ROW_BYTES:
            raise self._too_long(start)
        return record

    def _line_at(self, position: int) -> int:
        self.line += self.buffer.count("\n", self.counted, position)
        self.counted = position
        return self.line

    def _fault(self, fault: str, position: int) -> InputError:
        return InputError(
            f"line {self._line_at(position)} of {self.label} is not a JSON object ({fault}); "
            "write each row as an object, on a line of its own or in one list"
        )

    def _too_long(self, position: int) -> InputError:
        return InputError(
            f"the record on line {self._line_at(position)} of {self.label} is over the limit of "
            f"{MAX_ROW_BYTES >> 20} MB; give each row an object of its own, or shorten its text"
        )
