"""What the headers and cells of a statement say, in the words that brokers and funds use."""

import re
import unicodedata
from functools import lru_cache

from riskframe.core.currencies import CURRENCIES
from riskframe.core.portfolio import is_cash
from riskframe.data.tables.words import meaning, role

#: The kinds of column that name a holding, and those that may give its size.
LABELS, SIZES = ("code", "name"), ("value", "weight", "quantity", "amount")


@lru_cache(maxsize=65_536)
def words_of(text: str) -> str:
    """Text as lower-case words with no accents or punctuation: "mktValue (%)" has three."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", text)
    letters = unicodedata.normalize("NFKD", spaced.replace("%", " percent ").casefold())
    bare = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))
    return " ".join(re.findall(r"[^\W_]+", bare))


def _any_of(*alternatives: str) -> re.Pattern:
    """Finds any of some patterns as whole words. Scripts with no spaces need no boundary."""
    return re.compile(rf"(?<![a-z0-9])(?:{'|'.join(alternatives)})(?![a-z0-9])")


_BOOK = "account|acct|book|portfolio|strategy|sleeve|desk|manager|broker|custodian|depot|konto"
#: The first pattern that a header holds gives its kind. An "amount" may be money or a quantity.
_KINDS = {
    "option": _any_of("put ?(or )?call|call ?(or )?put|option type|strike|^right$|^p c$|^c p$"),
    "maturity": _any_of("maturity|falligkeit|echeance"),
    "lot": _any_of(
        r"acquired|acquisition date|(purchase|open|opening|entry|buy) (date|time)",
        "date (purchased|opened|bought)|^(tax )?lot( id| no| number)?$|^(position id|ticket)$",
        "kaufdatum",
    ),
    "trade": _any_of(
        "transaction|settle(ment)? date|proceeds|commissions?|comm|^action$|^activity$|buy sell",
        "^order|^ex date|^pay date|^date time$",
    ),
    "date": _any_of("as ?of( date)?$|^(report|position|holdings?|valuation|business) date$"),
    "book": _any_of(
        rf"^(sub ?|client |other )?({_BOOK})( (name|number|no|id|code|alias|nickname|type))?$",
        "^(compte|cuenta|conto|rekening|账户|口座)$",
    ),
    "fx": _any_of("fx|(exchange|exch|conversion|ccy|currency) rate|wechselkurs|devisenkurs"),
    "multiplier": _any_of("mult|multiplier|contract size|point value"),
    "cost": _any_of(
        "costs?|basis(?! points)|invested|book (value|val|price)|purchase|paid|avg|average|buy",
        r"entry|open(ing)? (price|rate|value)|trade price|einstand\w*|kauf\w*|revient|pru|achat",
        r"carico|coste|custo|gav|anskaffning\w*|inkop\w*|aankoop\w*|成本\w*|取得\w*|매입\w*",
    ),
    "other": _any_of(
        r"p l|pnl|pl|gains?|loss|profit|change|chg|chng|return|yield|div|dividends?|income",
        r"^accrued|prior|prev|previous|un ?reali[sz]ed|reali[sz]ed|52|market cap|outstanding",
        r"underlying",
        r"margin|bid|ask|high|low|beta|delta|coupon|duration|performance|pledged|price date",
        r"price target|target price|gewinn\w*|verlust|entwicklung|(plus|moins) values?|variation",
        r"\w*盈亏\w*|\w*損益\w*|\w*손익\w*|upnl|g l",
    ),
    "currency": _any_of(r"^(\w+ )?(currency|ccy|curr|wahrung|devise|valuta)( code| primary)?$"),
    "weight": _any_of(
        r"weights?|weighting|wt|wgt|allocation|percent|percentage|pct|gewicht\w*|anteil|poids|peso",
        r"weging|andel|\w*占比|\w*权重|構成比\w*|비중",
    ),
    "class": _any_of("type|class|category|segment|sector|kind|gattung|typ|art|sh prn"),
    "quantity": _any_of(
        "shares|shs|qty|quantity|units|nominal|nominale|par|face|contracts|stuck|stk|anzahl",
        "bestand|antal|antall|aantal|quantite|quantita|cantidad|quantidade|titulos|ilosc",
        r"\w*数量|\w*股数|\w*株数|\w*수량|\w*余额",
    ),
    "price": _any_of(
        "prices?|prc|px|ltp|cmp|per (share|unit)|(share|unit) value|kurs|cours|koers|precio|prezzo",
        r"^(last|close|closing|mark|quote|nav)( \w{3})?$|现价|市价|最新价|現在値|현재가",
    ),
    "value": _any_of(
        r"value|val|mv|mkt ?val(ue)?|notional|exposure|worth|\w*wert|valeur|valori[sz]ation",
        r"valuation|valor|valore|controvalore|\w*waarde|\w*varde|\w*verdi|\w*værdi|wartosc",
        r"\w*市值|\w*評価額|평가금액",
    ),
    "amount": _any_of("amount|amt|position|pos|balance|^size$|^total$|^equity$|betrag|montant"),
    "code": _any_of(
        r"\w*(ticker|symbol)s?|isin|cusip|sedol|figi|ric|wkn|epic|valoren\w*|scrip|^contract$",
        r"(security|instrument|asset|stock|sec) (id|code|identifier)|\w*代码|\w*コード",
    ),
    "name": _any_of(
        "name|description|desc|security|company|issuer|product|produkt|produit|holdings?",
        r"investments?|instrument|bezeichnung|libelle|nom|nombre|naam|namn|titolo|\w*名称|銘柄名?",
    ),
}
#: The kind of a column that only the reader of prices knows by name.
_ROLES = {
    **{"asset": "code", "money": "value", "value": "value", "shares": "quantity"},
    **{"close": "price", "adjusted": "price", "price": "price", "group": "class"},
    **{name: name for name in ("date", "weight", "currency", "side")},
    **dict.fromkeys(("return", "total return", "counter", "other"), "other"),
    **dict.fromkeys(("change", "previous close"), "other"),
}


@lru_cache(maxsize=65_536)
def kind_of(header: str) -> str:
    """What a column holds by its header: a key of `_KINDS`, "side", or "" if it does not say."""
    known = _ROLES.get(role(header), "")
    if known in ("side", "weight"):
        return known
    words = words_of(header)
    found = next((kind for kind, pattern in _KINDS.items() if pattern.search(words)), known)
    # "Valeur" and "Stock" head a column of holdings, and "Price (USD)" is no currency.
    return "code" if known == "code" and found == "value" else found


def header_rank(header: str) -> float:
    """Among columns of one kind, the lowest rank is the one that people usually mean."""
    words, (known, rank) = words_of(header), meaning(header)
    if kind_of(header) in LABELS:
        return rank if known == "asset" else 8 if kind_of(header) == "code" else 60
    if re.search(r"\b(current|actual)\b", words) and not known:
        return -1
    if re.search(r"\b(notional|exposure|active|benchmark|available)\b", words):
        return 150 - bool(known)
    return rank + 50 * (known == "value") if known else 100


def says_weight(header: str) -> bool:
    """Whether a header says that it holds weights, and not merely percents of something."""
    named = r"\b(weigh|wt|wgt|allocation|of|nav|assets|portfolio|gewicht|anteil|poids|peso|weging)"
    return role(header) == "weight" or bool(re.search(named, words_of(header)))


def dates_an_event(header: str) -> bool:
    """Whether a column of dates is of something other than the day on which a row was held."""
    events = r"\b(pric|quot|exp|accru|settle|next|last|incept|issu|earn|call|div|updat|delist)"
    return bool(re.search(events, words_of(header)))


def currency_hint(header: str) -> int:
    """1 if a header says that its money is in one currency, -1 if in each row's own, or else 0."""
    words = set(words_of(header).upper().split())
    if words & {"LOCAL", "LOKAL", "LOKALE", "LOCALE", "LCL", "NATIVE", "ORIGINAL", "TRADING"}:
        return -1
    named = words & {*CURRENCIES, "BASE", "REPORTING", "HOME", "ACCOUNT", "PORTFOLIO", "FUND"}
    return int(bool(named or re.search("[$€£¥₹]", header)))


_CODES = "|".join(sorted(CURRENCIES)).lower()
_CASH_ITEM = _any_of(
    r"money (market|mkt|fund|accounts?)|mmf|mmkt|sweep|collateral|pending|unsettled|core position",
    r"cash (and |or )?(cash )?(equiv\w*|balances?|reserves?|account|fund|funds|management)",
    r"(futures|net|free|settled|available|ending|closing|total|other|uninvested|dollars?|euros?"
    rf"|{_CODES}) cash(?! (flows?|cows?|dividends?))",
    r"(bank|cash|time|term|call|margin|fdic|insured) deposits?|^deposits?$|liquidity (fund|fd)",
    r"(net )?other (net )?(assets|liabilities)|net current assets|receivables?|payables?",
    r"^accrued|accruals?|margin (loan|balance|debit)|variation margin|(debit|credit) balance",
    r"repo|repurchase agreements?|^liquidit\w+$|especes|kasse|barbestand|bargeld|\w*guthaben",
    r"verrechnungskonto|geldmarkt\w*|efectivo|caixa$|contanti|kontant\w*|likvida medel",
    r"\w*现金|現金",
)
_CASH_CLASS = _any_of(r"^cash(?! (equit|stock|market|bond))")
#: What another section calls the cash that the positions leave out.
_CASH_BALANCE = re.compile(
    rf"((total|net|ending|closing|available|{_CODES}) )?(cash|money market|bank sweep)"
    rf"( (and|cash|balances?|equivalents?|investments|total|sweep|vehicle|money|market|{_CODES}))*"
    r"|liquidites?|especes|solde especes|barbestand|kontostand|\w*guthaben|efectivo|现金|現金"
)
_CAPITAL = re.compile(
    r"(total |fund )?(net liq\w*( value)?|nav|net assets?( value)?|capital|aum"
    rf"|(net )?account (value|total|equity|net worth))( ({_CODES}))?"
)
_TOTAL = re.compile(
    r"(grand |sub ?)?(totals?|totale|totaal|totalt|sum|summe|gesamt\w*|zwischensumme|sous total)"
    r"( .*)?|.* (sub ?)?totals?|.*(合计|合計|小计|小計|합계).*"
)
_HEADING = _any_of(
    r"equit(y|ies)|stocks?|shares|bonds?|fixed income|etfs?|funds?|options?|futures|cash|other",
    "long|short|positions|holdings|securities|aktien|anleihen|actions|obligations|account",
)
_OPTION_CLASS = _any_of("options?|opt|fop|warrants?|puts?|calls?|optionen|optionsscheine?")
_FUTURE_CLASS = _any_of("futures?|fut|swaps?|cfds?")
#: The titles of sections that list assets, and yet not what is held.
_NOT_HELD = _any_of(
    r"closed|sold|reali[sz]ed|dividends?|history|activity|orders?|trades|transactions?|watch ?list",
    r"top( \d+| ten)?|largest|performance|mark to market|transfers|lent|prior|previous",
    "profits?|gains?|p l",
)


def says_cash(text: str) -> bool:
    """Whether a holding's name says that it is cash, a money fund, collateral or pending."""
    words = words_of(text)
    is_company = re.search(r" (inc|corp|ltd|plc|sa|ag|nv|co)$", words)
    return is_cash(text) or bool(_CASH_ITEM.search(words) and not is_company)


def names_a_currency(text: str) -> bool:
    """Whether text is a currency's code or name."""
    name = r"([a-z]+ ){0,2}(dollars?|pounds?|sterling|francs?|yen|krona|krone|rupee|yuan)|euros?"
    return text in CURRENCIES or bool(re.fullmatch(name, words_of(text)))


def is_cash_class(text: str) -> bool:
    """Whether an asset class, a sector or a heading is that of cash."""
    return says_cash(text) or is_currency_class(text) or bool(_CASH_CLASS.search(words_of(text)))


def is_currency_class(text: str) -> bool:
    """Whether an asset class is that of currencies."""
    return words_of(text) in ("currency", "currencies", "forex", "fx")


def is_cash_balance(text: str) -> bool:
    """Whether a line outside the positions is a balance of cash, and not a movement of it."""
    return bool(_CASH_BALANCE.fullmatch(words_of(text)))


def is_capital(text: str) -> bool:
    """Whether a line states the value of the whole portfolio."""
    return bool(_CAPITAL.fullmatch(words_of(text)))


@lru_cache(maxsize=65_536)
def says_total(text: str) -> bool:
    """Whether text may head a total. Some companies' names do, so arithmetic must confirm it."""
    return bool(_TOTAL.fullmatch(words_of(text))) or is_capital(text)


def names_a_class(text: str) -> bool:
    """Whether a line may be the heading of a kind of holding, such as "Short positions"."""
    return bool(_HEADING.search(words_of(text)))


def is_option_class(text: str) -> bool:
    """Whether an asset class or a heading is that of options or warrants."""
    words = words_of(text)
    mixed = r"\b(stocks|equities|shares)( and)? options|\b(etfs?|funds?)\b"
    return bool(_OPTION_CLASS.search(words)) and not re.search(mixed, words)


def is_future_class(text: str) -> bool:
    """Whether an asset class is one whose exposure is its notional, and not its market value."""
    return bool(_FUTURE_CLASS.search(words_of(text))) and not says_cash(text)


def is_not_held(title: str) -> bool:
    """Whether a section's title says that it lists something other than today's positions."""
    return bool(_NOT_HELD.search(words_of(title)))


def looks_like_code(text: str) -> bool:
    """Whether text is spelled as a ticker or an ISIN is, and not as a name."""
    return 0 < len(text) <= 12 and " " not in text and text == text.upper()
