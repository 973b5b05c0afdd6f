"""The codes of currencies, and of the smaller units in which shares are quoted."""

_MAJOR = "AUD BRL CAD CHF CNY DKK EUR GBP HKD INR JPY NOK NZD PLN SEK TRY USD ZAR"
_OTHERS = "AED ARS CLP CNH COP CZK HUF IDR ILS KRW MXN MYR PHP RUB SAR SGD THB TWD"

#: The currencies that are recognised by their code.
CURRENCIES = frozenset(f"{_MAJOR} {_OTHERS}".split())
#: Units in which shares are quoted, each with its currency and its value in that currency.
MINOR_UNITS = {
    "GBp": ("GBP", 0.01),
    "GBX": ("GBP", 0.01),
    "ZAc": ("ZAR", 0.01),
    "ZAC": ("ZAR", 0.01),
    "ILA": ("ILS", 0.01),
    "USX": ("USD", 0.01),
    "KWF": ("KWD", 0.001),
}
PENCE = tuple(unit for unit, (currency, _) in MINOR_UNITS.items() if currency == "GBP")
#: What a price in a table may be quoted in.
QUOTE_UNITS = CURRENCIES.union(PENCE)
#: Those that are a unit in a column's name. The rest may be tickers, as in "Close_COP".
HEADING_UNITS = QUOTE_UNITS.difference(_OTHERS.split())
