"""The words with which reports label a row that is worked out from the rows above it."""

import re
from collections.abc import Sequence
from enum import IntEnum, auto

from samebits.cli._input.amounts import CURRENCY
from samebits.cli._input.columns import folded

_TOTALS = """
    total totals totale totales totalt totaal totaux totais subtotal subtotals grandtotal eindtotaal overall
    sum summe somme somma soma suma summa gesamt gesamtsumme gesamtergebnis gesamtbetrag insgesamt endsumme
    zwischensumme razem ogółem łącznie celkem spolu összesen yhteensä ialt toplam ukupno jumlah σύνολο
    итого итог всего разом всього المجموع 合計 合计 总计 總計 総計 小計 小计 합계 총계
"""
_STATISTICS = """
    average averages avg mean median minimum maximum variance std stdev stddev deviation
    durchschnitt mittelwert moyenne promedio média gemiddelde średnia среднее 平均 平均值 평균
"""
_STATISTICS_OR_NAMES = "min max count sd media anzahl"
# These change nothing: "Grand total in EUR" is a total.
_QUALIFIERS = """
    grand sub sous net gross general général geral generale genel общий all in amount amounts due value
    standard dev weighted sales revenue income cost costs expenses balance incl excl vat tax ttc ht
"""
_BRACKETED = re.compile(r"(?<=\S)\s*[(\[].*[)\]]")
_WORD = re.compile(r"[^\W\d]+")


class Label(IntEnum):
    """The surest come first."""

    TOTAL = auto()
    STATISTIC = auto()
    # "North total" is one, but "Total Wine" is a shop.
    TOTAL_OR_NAME = auto()
    # Max may be a person.
    STATISTIC_OR_NAME = auto()
    NAME = auto()


_MEANINGS = {
    word: meaning
    for words, meaning in (
        (_TOTALS, Label.TOTAL),
        (_STATISTICS, Label.STATISTIC),
        (_STATISTICS_OR_NAMES, Label.STATISTIC_OR_NAME),
    )
    for word in words.split()
}


def read_label(text: str, column_names: Sequence[str]) -> Label:
    words = [
        word for word in _WORD.findall(_BRACKETED.sub(" ", text)) if not CURRENCY.fullmatch(word.upper())
    ]
    # What follows "Sum of" or "Total for" only says what was added, and so does a column's name.
    subject = re.split(r" (?:of|for) ", folded(" ".join(words)))[0].split()
    idle = {*_QUALIFIERS.split(), *_WORD.findall(folded(" ".join(column_names)))}
    meanings = {_MEANINGS.get(word, Label.NAME) for word in subject if word in _MEANINGS or word not in idle}
    surest = min(meanings, default=Label.NAME)
    if Label.NAME not in meanings:
        return surest
    return {Label.TOTAL: Label.TOTAL_OR_NAME, Label.STATISTIC: Label.STATISTIC_OR_NAME}.get(
        surest, Label.NAME
    )
