"""What stands around the digits of an amount of money: a currency, a sign or an accountant's brackets."""

import re
import unicodedata
from typing import NamedTuple

# The digits, with any marks among them. The point of "Rs.500" belongs to the currency.
DIGITS_AMID = r"^(?P<before>(?:\D*[A-Za-z]\.)?\D*?)(?P<digits>[.,]?\d(?:.*\d)?)(?P<after>\D*)$"
MINUS_SIGNS = "\u2010\u2011\u2012\u2013\u2212\ufe63\uff0d"

_CODES = """
    AED ARS AUD BDT BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS INR ISK JPY KES KRW
    KWD KZT LKR MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD
    VND ZAR
"""
# Only listed letters, as others are as likely to be a unit or a multiplier: 5 KGS, 2 M$.
CURRENCY = re.compile(
    r"(?:US|CA|C|AU|A|NZ|HK|SG|S|R|MX|NT)\$|(?:CN|JP)¥|[$¢-¥֏؋৳฿៛\u20a0-\u20c0]|"
    + "|".join(_CODES.split())
    + r"|(?:[Kk]r|Fr|Rs|Rp|руб|грн|лв)\.?|zł|Kč|Ft|lei|RM|TL|円|元|원"  # noqa: RUF001
)
# A sign that many currencies share, such as $, is the same only as itself.
_SAME_AS = {"USD": "US$", "EUR": "€", "GBP": "£", "INR": "₹", "BRL": "R$", "PLN": "zł", "Kr": "kr"}
_SIGNS = {"0": "", "+0": "", "-0": "-", "0-": "-", "(0)": "-"}
_TO_HYPHEN = str.maketrans(dict.fromkeys(MINUS_SIGNS, "-"))


class Surround(NamedTuple):
    sign: str
    # Empty if none is written.
    currency: str


def read_surround(pattern: str, name: str = "") -> Surround | None:
    """`pattern` is a cell with 0 in the place of its digits, such as "($0)". None if that is no amount.
    A unit may follow the digits if it also ends the column's name, as in "Mass (kg)"."""
    pattern = unicodedata.normalize("NFKC", pattern).translate(_TO_HYPHEN)
    unit = re.search(r"[ _(\[]([^ _(\[\d]+?)[)\]]?$", unicodedata.normalize("NFKC", name))
    if unit and not CURRENCY.search(pattern):
        pattern = pattern.removesuffix(unit[1])
    found = CURRENCY.search(pattern)
    currency = found[0] if found else ""
    sign = _SIGNS.get("".join(pattern.replace(currency, "", 1).split()))
    currency = currency.rstrip(".")
    return None if sign is None else Surround(sign, _SAME_AS.get(currency, currency))
