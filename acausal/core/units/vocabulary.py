"""The words that engineers write in units, and what each of them stands for."""

from __future__ import annotations

PREFIXES = {
    **{"y": -24, "z": -21, "a": -18, "f": -15, "p": -12, "n": -9, "u": -6, "m": -3, "c": -2},
    **{"d": -1, "da": 1, "h": 2, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18},
}
"""The power of ten of each prefix. A capital K is wrong, but common."""

PREFIX_NAMES = {
    **{"femto": "f", "pico": "p", "nano": "n", "micro": "u", "milli": "m", "centi": "c"},
    **{"deci": "d", "hecto": "h", "kilo": "k", "mega": "M", "giga": "G", "tera": "T"},
}

SYMBOLS: dict[str, tuple[str, str]] = {
    "m": ("numcdk", "meters?|metres?"),
    "g": ("numk", "grams?"),
    "s": ("pnum", "secs?|seconds?|sek|sekunden?"),
    "A": ("fpnumk", "amps?|amperes?"),
    "K": ("m", "kelvins?|degk"),
    "mol": ("numk", "moles?"),
    "N": ("pnumckM", "newtons?"),
    "J": ("fpnumkMGT", "joules?"),
    "W": ("pnumkMGT", "watts?"),
    "Pa": ("umdhkMG", "pascals?"),
    "V": ("pnumkM", "volts?|vdc|vac|vrms"),
    "ohm": ("numkMGT", "ohms?"),
    "S": ("um", "siemens"),
    "C": ("pnumk", "coulombs?"),
    "F": ("fpnumk", "farads?"),
    "H": ("num", "henrys?|henries"),
    "Wb": ("um", "webers?"),
    "T": ("num", "teslas?"),
    "Hz": ("mkMGT", "hz|hertz"),
    "rad": ("um", "rads?|radians?"),
    "deg": ("m", "degs?|degrees?|(?-i:Grad|GRAD)"),
    "arcmin": ("", "arcminutes?"),
    "arcsec": ("", "arcseconds?"),
    "rev": ("", "revs?|revolutions?|umdr|umdrehung(en)?"),
    "turn": ("", "turns?|windungen|wdg"),
    "degC": ("m", "degc|celsius|centigrade|degree_celsius|(?-i:Cel)"),
    "degF": ("", "degf|fahrenheit|degree_fahrenheit"),
    "degR": ("", "rankine"),
    "delta_degC": ("", "delta_degree_celsius"),
    "delta_degF": ("", "delta_degree_fahrenheit"),
    "min": ("", "mins?|minutes?|minuten"),
    "h": ("", "hrs?|hours?|stunden?"),
    "day": ("", "days?|tage"),
    "week": ("", "weeks?|wochen?"),
    "year": ("", "years?|yrs?"),
    "month": ("", "months?"),
    "percent": ("", "percent|pct|prozent"),
    "permille": ("", "permille"),
    "ppm": ("", "ppm"),
    "L": ("numcdhk", "l|liters?|litres?|ltr"),
    "gal": ("", "gals?|gallons?"),
    "bar": ("mk", "bars?"),
    "psi": ("k", "psi"),
    "inch": ("u", "inch|inches|zoll|(?-i:in)"),
    "ft": ("k", "ft|foot|feet"),
    "mile": ("", "miles?|(?-i:mi)"),
    "angstrom": ("", "angstroms?|(?-i:Å)"),
    "nautical_mile": ("", "nmi"),
    "knot": ("", "knots?|kts?"),
    "lb": ("k", "lbs?|lbm|pounds?"),
    "lbf": ("k", "lbf|force_pound"),
    "kip": ("", "kips?"),
    "tonne": ("", "tonnes?"),
    "hp": ("", "b?hp|horsepower"),
    "cal": ("k", "calories?"),
    "Btu": ("k", "btus?"),
    "eV": ("mkMG", "electron_volt"),
    "torr": ("m", "torr"),
    "lux": ("k", "lux|(?-i:lx)"),
    "lumen": ("", "lumens?|(?-i:lm)"),
    "molar": ("", "molar"),
    **{f"{length}H2O": ("", f"{length}(H2O|wc|ws)") for length in ("mm", "cm", "in", "ft")},
    **{symbol: ("", symbol) for symbol in ("atm", "ksi", "mmHg", "cmHg", "inHg", "mH2O")},
    **{symbol: ("", symbol) for symbol in ("oz", "ozf", "kgf", "gf", "yd", "thou", "cSt", "gon")},
    "cP": ("", "centipoise"),
    "metric_horsepower": ("", "(?-i:PS)"),
    "standard_gravity": ("", "standard_gravity|(?-i:g0|g_0|gn)"),
}
"""For each symbol, as pint knows it: the prefixes in common use, and its names in any case."""

ABBREVIATIONS: dict[str, tuple[str, str]] = {
    "N*m": ("umkM", "Nm"),
    "N*cm": ("", "Ncm"),
    "N*mm": ("", "Nmm"),
    "N*m*s": ("um", "Nms"),
    "N*s": ("mk", "Ns"),
    "V*s": ("um", "Vs"),
    "A*s": ("m", "As"),
    "W*s": ("mk", "Ws"),
    "Pa*s": ("um", "Pas"),
    "A*h": ("umk", "Ah|(?i:ahrs?)|amp(?:ere)?_?hours?"),
    "W*h": ("mkMGT", "Wh|(?i:whrs?)|watt_?hours?"),
    "V*A": ("mkM", "VA|VAr|VAR"),
    "kV*A": ("", "kvar"),
    "MV*A": ("", "Mvar"),
    "kohm": ("", "(?i:kilohms?)"),
    "Mohm": ("", "(?i:megohms?)"),
    "A*turn": ("k", "At"),
    "ohm*m": ("um", "(?i:ohmm)"),
    "ohm*cm": ("umkM", "(?i:ohmcm)"),
    "rev/min": ("k", "(?i:rpm|upm)|revolutions_per_minute"),
    "rev/s": ("", "(?i:rps)|revolutions_per_second"),
    "deg/s": ("m", "dps"),
    "km/h": ("", "(?i:kph|kmh|kmph)"),
    "mile/h": ("", "(?i:mph)"),
    "L/min": ("m", "(?i:lpm)"),
    "L/h": ("", "(?i:lph)"),
    "L/s": ("", "(?i:lps)"),
    "gal/min": ("", "(?i:gpm)"),
    "gal/h": ("", "(?i:gph)"),
    "ft^3/min": ("", "(?i:cfm)"),
    "ft^3/s": ("", "(?i:cfs)"),
    "ft/min": ("", "(?i:fpm)"),
    "lbf/ft^2": ("", "(?i:psf)"),
    "cm^3": ("", "cc|ccm"),
    "mmol/L": ("", "mM"),
    "umol/L": ("", "uM"),
    "nmol/L": ("", "nM"),
    "um": ("", "(?i:microns?)"),
    "um/m": ("", "(?i:microstrain|ustrain)"),
    "nm/m": ("", "ppb"),
    "kN/100": ("", "daN"),
    "kN*m/100": ("", "daNm"),
    "1": ("", "dimensionless|unitless"),
    "mT/10": ("", "(?i:gauss)"),
    "inch/1000": ("", "mils?"),
    "count/rev": ("", "(?i:ppr|cpr)"),
    "count/min": ("", "(?i:bpm|cpm)"),
    "count": ("", "(?i:counts?|pulses?|imp|impulses?|ticks?|steps?|lines?|beats?|cycles?)"),
}
"""For each formula: the prefixes in common use, and the single words that stand for it."""

RARE_WITH_PREFIX = {"M", "P", "St", "Gy", "Sv", "Bq", "Ci", "Da", "B", "bit", "cd", "kat", "cmil"}
"""Symbols that take a prefix too, but in a header are more likely something else."""

REFUSED = {
    r"(?i:(?!barrel)(psi|m?bar|[hkM]?Pa)[ _]?[(\[]?(g|ga|gauge|gage|ü|rel)[)\]]?|atü)": (
        "is a gauge pressure, whose zero is the ambient pressure. Write it without the mark, as "
        "'psi' or 'bar', if the model counts from there too; otherwise add the ambient pressure"
    ),
    r"dB\w*(\(\w\))?|Np|(?i:decibel\w*|nepers?|oct|octaves?|dec|decades?)": (
        "is logarithmic; give the plain value"
    ),
    r"(?i:a\.u\.?|arb\.?( ?u(nits?)?\.?)?|p\.u\.?)|pu": "has no fixed size; give a value in SI",
    r"(?i:s(l|lp|cc|cf)m|scfh)|N(l|L|m\^?3)(?=/(min|h))": (
        "is an amount of gas at standard conditions, which vary; give a mass or a true volume"
    ),
    r"grads?": "may be degrees or gon; write 'deg' or 'gon'",
    r"tons?": "has several sizes; write 'tonne', 'short_ton' or 'long_ton'",
    r"mhz": "may be mHz or MHz; write one of these",
    r"number_meter": "is what pint makes of 'Nm'; write 'N*m' there",
}
"""Words that no factor converts, with the reason."""
