"""What the name of a column says that its numbers cannot: whether they count rows, or time."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|#")
_DATE_WORDS = {"date", "datetime", "dt", "dob", "datum", "fecha", "timestamp"}
_TIME_WORDS = _DATE_WORDS | {
    *("time", "t", "ts", "epoch", "unix", "unixtime", "utc", "at", "created", "updated", "elapsed"),
    *("second", "minute", "hour", "day", "week", "month", "quarter", "year", "yr", "period"),
}
_NUMBER_WORDS = {"no", "nr", "num", "number", "n", "#"}
_ROW_WORDS = {
    *("row", "rownum", "rowid", "rownames", "index", "idx", "unnamed", "line", "record", "entry"),
    *("serial", "s", "sr", "sl", "sno", "slno", "srno", "lfd", "obs", "case", "rank", "key"),
}


def is_named_as_id(name: object) -> bool:
    """Such as "id", "Order ID" and "userId"."""
    return _words(name)[-1:] == ["id"]


def is_named_as_row_number(name: object) -> bool:
    """Such as "No", "#", "row_number" and "Unnamed: 0", but not "atomic number" or "n"."""
    words = _words(name)
    return words not in ([], ["n"], ["s"]) and set(words) <= _NUMBER_WORDS | _ROW_WORDS


def is_named_as_date(name: object) -> bool:
    return not _DATE_WORDS.isdisjoint(_words(name))


def is_named_as_time(name: object) -> bool:
    """Such as "timestamp", "createdAt", "day" and "hours"."""
    words = _words(name)
    return not _TIME_WORDS.isdisjoint([*words, *(word.removesuffix("s") for word in words)])


def _words(name: object) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(name))]
