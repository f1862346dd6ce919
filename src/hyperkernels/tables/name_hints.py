"""What the name of a column says that its numbers cannot: whether they count rows, or time."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|#")
_DATE_WORDS = {"date", "datetime", "dt", "dob", "datum", "fecha", "timestamp"}
_INSTANT_WORDS = _DATE_WORDS | {
    *("time", "zeit", "t", "ts", "epoch", "unix", "unixtime", "utc", "at", "created", "updated"),
}
_TIME_WORDS = _INSTANT_WORDS | {
    *("second", "minute", "hour", "day", "week", "month", "quarter", "year", "yr", "period"),
    *("elapsed", "uptime"),
}
_QUANTITY_WORDS = {"to", "per", "since"}  # as in "sales to date"
_NUMBER_WORDS = {"no", "nr", "num", "number", "n", "#"}
_ROW_WORDS = {
    *("row", "rownum", "rowid", "rownames", "index", "idx", "unnamed", "line", "record", "entry"),
    *("serial", "s", "sr", "sl", "sno", "slno", "srno", "lfd", "obs", "case", "rank", "key"),
    *("sample", "pos", "seq", "ref", "item", "ticket"),
}


def is_named_as_id(name: object) -> bool:
    """Such as "id", "Order ID" and "userId"."""
    return _words(name)[-1:] == ["id"]


def is_named_as_row_number(name: object) -> bool:
    """Such as "No", "#", "row_number" and "Unnamed: 0", but not "atomic number" or "n"."""
    words = _words(name)
    return words not in ([], ["n"], ["s"]) and set(words) <= _NUMBER_WORDS | _ROW_WORDS


def is_named_as_date(name: object) -> bool:
    """Such as "order_date"."""
    return _has(name, _DATE_WORDS)


def is_named_as_instant(name: object) -> bool:
    """Such as that, "start time" and "createdAt"."""
    return _has(name, _INSTANT_WORDS)


def is_named_as_time(name: object) -> bool:
    """Such as those, "day" and "hours"."""
    return _has(name, _TIME_WORDS | {f"{word}s" for word in _TIME_WORDS})


def is_named_only_as_time(name: object) -> bool:
    """Such as "time" and "elapsed seconds", but not "response time"."""
    return bool(words := _words(name)) and all(map(is_named_as_time, words))


def _has(name: object, sought: set[str]) -> bool:
    words = set(_words(name))
    return bool(words & sought) and not words & _QUANTITY_WORDS


def _words(name: object) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(name))]
