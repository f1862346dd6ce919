"""The less common spellings of dates, each rewritten as a common one."""

import pyarrow as pa
import pyarrow.compute as pc

from hyperkernels.tables.notation.patterns import SPACE

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
MONTHS = {
    name[:length]: number
    for language in _MONTH_NAMES
    for number, name in enumerate(language.split(), 1)
    for length in (3, 4, None)
    if name[:length] != "jui"  # which starts both juin and juillet
} | {"mrz": 3, "mrt": 3}

# Hours from UTC. Where a name has several meanings, the local clock is right in any case.
ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "IST": 5.5, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9},
    **{"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EST": -5, "EDT": -4, "CST": -6},
    **{"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}

# The letters of those names. A repeated class of all letters takes 30 ms to compile, at each use.
LETTER = "[A-Za-zÀ-ÖØ-öø-ÿ]"
DAY_AND_MONTH_DIGITS = r"([0-3]?\d)([0-3]\d)((?:19|20)\d\d)"
_MONTH = "(?i:{})[A-Za-z]*".format("|".join(name[:3] for name in _MONTH_NAMES[0].split()))
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
# In this order, each to the result of the last. The comments give an example of each.
_REWRITES = (
    (rf"(?:\s|{SPACE})+", " "),
    (r"(:\d\d\S*(?: \S+)?) ?(?:\(.*\)|\[.*\]|Uhr)$", r"\1"),  # 10:30+02:00[Europe/Berlin]
    (r"(?i)([ap])\.m\.", r"\1m"),
    (r"(:\d\d),(\d+)", r"\1.\2"),  # 10:30:00,123
    (r",? (?:of|de|del|at|um|à|-) ", " "),  # 17th of June 2023 at 10:30
    (rf"^({_TIME}),? (.+)$", r"\2 \1"),  # 10:30 17/06/2023
    (rf"^(?:\w+ )?(\w+ \d\d?) ({_TIME}(?: \S+)?) (\d{{4}})$", r"\1 \3 \2"),  # Jun 17 10:30 2023
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(?:(\d\d?) ?[日일])? ?", r"\1-\2-\3 "),  # 2023年6月17日
    (r"^(\d{4})(?:[:_]|\. )(\d\d?)(?:[:_]|\. )(\d\d?)\.?", r"\1-\2-\3"),  # 2023:06:17
    (r"^(\d{4})(\d\d)(\d\d)[T_ -](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),  # 20230617T103000
    (r"^(\d{4})(\d\d)(\d\d)[T_ ](\d\d):?(\d\d)$", r"\1-\2-\3 \4:\5"),
    (rf"^{DAY_AND_MONTH_DIGITS}$", r"\1/\2/\3"),  # 17062023
    (rf"^({_MONTH})(\d\d)(\d{{4}})$", r"\1 \2 \3"),  # Jun172023
    (rf"^(\d\d?|\d{{4}}) ?({LETTER}{{3,9}})(\d{{4}}|\d\d)\b", r"\1-\2-\3"),  # 17JUN2023
    (rf"^({_MONTH})(\d{{4}})$", r"\1 \2"),  # JUN2023
    (rf"^({_MONTH})(?:[-/]| ?['’])(\d\d)$", r"1 \1 \2"),  # Jun-23
    (r"^(\S+[-/.]\S+[-/.]\d+)[:_T ](\d\d)[-:.](\d\d)[-:.](\d\d)", r"\1 \2:\3:\4"),  # …2023:10:30:00
    (r"^(\S+[-/.]\S+[-/.]\d+) (\d\d?)[.h](\d\d)$", r"\1 \2:\3"),  # 17.06.2023 10.30
    (r"^(\S+) (\d\d?) ?([AaPp][Mm])$", r"\1 \2:00 \3"),  # 6/17/2023 3 PM
    (r"^(\d{4})[Mm](\d)$", r"\1-0\2"),  # 2023m6
    (r"^(\d{4})[Mm](\d\d)$", r"\1-\2"),
    (r"^(?:[Qq]([1-4])[-/ ]?|([1-4])Q ?)(\d{4})$", r"\3Q\1\2"),  # Q2 2023
    *(
        (rf"^(\d{{4}})[-/ ]?[Qq]{quarter}$", rf"\1-{3 * quarter - 2:02}")  # 2023Q2
        for quarter in range(1, 5)
    ),
    (r"^(?:W|KW ?|Week )(\d\d?)[-/ ](\d{4})$", r"\2-W\1"),  # W24 2023
    (r"[- ]+$", ""),
)


def respelled(texts: pa.Array) -> pa.Array:
    """Texts that are no dates may come out changed too, and are no dates then."""
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts
