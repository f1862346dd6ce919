"""The physical units that are converted into each other. Durations have a reader of their own."""

from functools import lru_cache

import pyarrow as pa

from hyperkernels.tables.notation.numbers import unit_keys

_POUND, _INCH = 453.59237, 0.0254
_MILE = 63_360 * _INCH
# For each quantity, the spellings of each size. A unit whose size depends on the country, such as
# the ton or the gallon, is not converted.
_QUANTITIES: list[dict[str, float]] = [
    {"µg μg ug mcg": 1e-6, "mg": 1e-3, "g gr gm gram": 1, "kg kilo kilogram": 1e3, "t tonne": 1e6}
    | {"oz ounce": _POUND / 16, "lb pound": _POUND},
    {"nm": 1e-9, "µm μm um": 1e-6, "mm": 1e-3, "cm": 0.01, "m meter metre": 1}
    | {"km kilometer kilometre": 1e3, "in inch inches": _INCH, "ft foot feet": 12 * _INCH}
    | {"yd yard": 36 * _INCH, "mi mile": _MILE},
    {"mm² mm2": 1e-6, "cm² cm2": 1e-4, "m² m2 sqm": 1, "ha hectare": 1e4, "km² km2": 1e6}
    | {"ft² ft2 sqft": (12 * _INCH) ** 2, "acre": _MILE**2 / 640},
    {"µl μl ul": 1e-6, "ml cc cm³ cm3": 1e-3, "cl": 0.01, "dl": 0.1, "l liter litre": 1}
    | {"hl": 100, "m³ m3": 1e3},
    {"m/s": 1, "km/h kmh kph kmph": 1 / 3.6, "mph": _MILE / 3600, "kn kt knot": 1852 / 3600},
    {"Pa": 1, "hPa mbar": 100, "kPa": 1e3, "MPa": 1e6, "GPa": 1e9, "bar": 1e5, "atm": 101_325}
    | {"psi": 6894.757293, "mmHg": 133.322387},
    {"mW": 1e-3, "W": 1, "kW": 1e3, "MW": 1e6, "GW": 1e9, "hp bhp": 745.699872},
    {"J": 1, "kJ": 1e3, "MJ": 1e6, "Wh": 3600, "kWh": 3.6e6, "MWh": 3.6e9, "kcal": 4184},
    {"µV μV uV": 1e-6, "mV": 1e-3, "V": 1, "kV": 1e3},
    {"mAh": 1e-3, "Ah": 1},
    {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    {"byte": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
    | {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40},
    {"Kbps Kb/s": 1e3, "Mbps Mb/s": 1e6, "Gbps Gb/s": 1e9},
    {"ng/l pg/ml": 1e-9, "µg/l μg/l ug/l ng/ml": 1e-6, "mg/l µg/ml μg/ml ug/ml": 1e-3}
    | {"mg/dl": 0.01, "g/l mg/ml": 1, "g/dl": 10},
    {"nmol/l": 1e-9, "µmol/l μmol/l umol/l": 1e-6, "mmol/l": 1e-3, "mol/l": 1},
    {"°C ℃ ºC C degC": 1, "°F ℉ ºF F degF": 5 / 9, "K": 1},
]
_ZEROS = {"°C ℃ ºC C degC": 273.15, "°F ℉ ºF F degF": 459.67 * 5 / 9}  # in kelvin


def conversions_to(unit: str) -> dict[str, tuple[float, float]]:
    """By their `unit_keys`, the factor and then the shift that turn other units into this one."""
    own = " ".join(_keys(unit))
    for quantity in _QUANTITIES if own else ():
        scales = {
            key: (size, _ZEROS.get(spellings, 0.0))
            for spellings, size in quantity.items()
            for key in _keys(spellings)
        }
        if own in scales:
            own_size, own_zero = scales.pop(own)
            return {
                key: (size / own_size, (zero - own_zero) / own_size)
                for key, (size, zero) in scales.items()
            }
    return {}


@lru_cache(256)
def _keys(spellings: str) -> list[str]:
    return unit_keys(pa.array(spellings.split(), pa.string())).to_pylist()
