"""What column names mean, in the languages that files come in. Sources add vendors' spellings."""

import re
import unicodedata
from functools import cache, lru_cache

from riskframe.contracts.source import Vendor
from riskframe.core.currencies import HEADING_UNITS
from riskframe.core.errors import OptionError, PluginError, suggest
from riskframe.registry import Registry

#: The cells of a row, by position.
Row = dict[int, str]

#: Within a role, an earlier name wins over a later one.
_NAMES = {
    "date": """date dates tradedate tradingdate pricedate asofdate asof observationdate
        rebalancedate effectivedate datetime timestamp day time month week year period weekday
        dayofweek yyyymmdd datum handelstag fecha data dato tarih paivamaara ngay tanggal дата 日期
        交易日期 日付 年月日 날짜 일자 opentime unixtime timestampms timems msofday""",
    "asset": """permanentid asset ticker symbol tickers symbols assets tickersymbol assetid
        securityid secid sid isin cusip sedol figi instrument security stock code stockcode
        identifier id wkn symbole simbolo sembol kurzel titre valeur wertpapier activo ativo titolo
        тикер 代码 股票代码 证券代码 銘柄コード コード 종목코드 holding fund name company""",
    "series": "series board boardid segment",
    "adjusted": """adjclose adjustedclose closeadj adjusted totalreturnindex 后复权收盘价
        splitadjustedclose""",
    "total return": "totalreturn dailytotalreturn",
    "delisting return": "delistingreturn",
    "close": """close closelast closeprice closingprice closing priceclose lastprice coursdecloture
        schlusskurs schluss zuletzt letzter cloture dernier fermeture cierre ultimo fechamento
        chiusura slot slotkoers slutkurs stangningskurs sluttkurs lukkekurs zamkniecie ostatnio
        kapanis simdi закрытие ценазакрытия 收盘 收盘价 收盤 收盤價 終値 종가""",
    "previous close": """previousclose prevclose preclose priorclose previouscloseprice
        prevcloseprice previousclosingprice prevclosingprice previousprice prevprice previous
        referenceprice refprice vortag clotureprecedente cierreanterior fechamentoanterior 前收盘
        前收盘价 昨收 昨收价 前日終値 전일종가""",
    "change": """change changepct changepercent chg chgpct pctchg pctchange percentchange netchange
        dailychange pricereturn veranderung variation variacion variacao variazione 涨跌幅 涨跌额
        涨跌 前日比 騰落率 등락률 대비""",
    "multiplier": "pricemultiplier 复权因子",
    "divisor": "pricedivisor",
    "split": "split splits stocksplit stocksplits factor 調整係数",
    "price": "price prices px last settle nav kurs cours prix precio preco prezzo koers цена",
    "return": """return returns dailyreturn dailyreturns monthlyreturn simplereturn
        logreturn logreturns logret rendite rendement retorno""",
    "weight": """weight weights targetweight portfolioweight wt wgt allocation target
        ofnetassets ofportfolio ofassets percent percentage pct weightpct gewicht gewichtung
        anteil poids ponderation peso 权重 比率""",
    "money": """marketvalue marketval mktvalue mktval mv marketvaluebase positionvalue currentvalue
        notional notionalvalue amount marktwert kurswert betrag montant importe 市值 評価額""",
    "value": "value values val wert valor valore position exposure",
    "shares": """shares quantity qty units sharesheld numberofshares noofshares numshares
        sharecount contracts stuck stuckzahl anzahl quantite quantita cantidad quantidade aantal
        数量 持股数量 株数""",
    "open": """open openprice adjopen erster eroffnung eroeffnung eroffnungskurs ouverture
        ouv apertura abertura otwarcie acilis откр открытие 开盘 开盘价 開盤價 始値 시가""",
    "high": """high highprice adjhigh hoch tageshoch haut plushaut maximo maxima massimo
        hoog najwyzszy yuksek макс максимум 最高 最高价 最高價 高値 고가""",
    "low": """low lowprice adjlow tief tagestief bas plusbas minimo minima laag najnizszy
        dusuk мин минимум 最低 最低价 最低價 安値 저가""",
    "volume": """volume vol sharestraded adjvolume stuecke stucke volumen
        volumi wolumen hacim объем 成交量 出来高 거래량""",
    "other": """dividends dividend dividendspershare capitalgains openint openinterest turnover vwap
        umsatz sharesoutstanding marketcap mktcap marketcapitalization marketcapitalisation bid ask
        bidprice askprice""",
    "ratio": """dividendyield divyield dvdyld yield spread volatility impliedvol impliedvolatility
        beta shortinterest pe peratio priceearnings pb pbratio pricetobook eps earningspershare
        earningsyield bookvalue""",
    "group": """sector gicssector sectorname group industry gicsindustry industrygroup
        subindustry gicssubindustry sektor branche secteur setor settore 行业 業種 category
        classification cluster assetclass country region""",
    "currency": "currency ccy curr wahrung devise moneda valuta",
    "side": "side direction longshort ls positiontype",
    "counter": "index unnamed0 indexlevel0 row no",
}
#: The roles that returns can be read from, best first.
PRICED = ("adjusted", "total return", "close", "price", "return", "value")
#: The roles of names that say little of what a column beside a price is: none, or just "percent".
VAGUE = ("", "weight")
#: The roles of a column that is one of several fields of an asset.
FIELDS = frozenset(_NAMES) - {"date", "asset", "series", "group", "currency", "side", "counter"}
_CODES = "|".join(sorted(HEADING_UNITS))
_UNIT = re.compile(rf"[(\[].*?[)\]]|^\d\. |\b(?:in )?(?:{_CODES})$", re.IGNORECASE)
#: What makes a close or a price an adjusted one, in a `plain` name.
_ADJUSTED = re.compile(
    "adj(?:usted|ustment)?|bereinigt(?:er)?|ajust(?:ee?|ado)|aggiustat[ao]|rettificat[ao]"
    "|調整後|前?复权|수정"
)
#: A `plain` name for a factor that adjusts prices, in a direction that only the numbers show.
_FACTOR = re.compile("(?:adj|split|cum).*(?:fac|coef|ratio)|fac.*(?:adj|split)")


@lru_cache(maxsize=65_536)
def plain(name: str) -> str:
    """A name without its case, accents, spaces and punctuation."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace("ı", "i"))
    return "".join(filter(str.isalnum, letters))


@cache
def installed() -> Registry:
    """The installed plugins. Finding them takes longer than reading a small file."""
    return Registry()


@cache
def vendors() -> list[Vendor]:
    """What the installed sources know of vendors' tables."""
    sources = [found.cls for found in installed().components if found.kind == "source"]
    return [vendor for source in sources for vendor in getattr(source, "vendors", ())]


@cache
def vocabulary() -> dict[str, tuple[str, float]]:
    """The role and rank of each `plain` name. A vendor's name ranks just after its usual one."""
    usual: dict[str, tuple[str, float]] = {
        plain(name): (role, rank)
        for role, names in _NAMES.items()
        for rank, name in enumerate(names.split())
    }
    words = dict(usual)
    for vendor in vendors():
        for at, (name, meant) in enumerate(vendor.columns.items(), 1):
            if plain(meant) not in usual:
                raise PluginError(f"A source calls {name!r} {meant!r}, which is no usual name.")
            role, rank = usual[plain(meant)]
            words.setdefault(plain(name), (role, rank + at / (at + 1)))
    return words


@lru_cache(maxsize=65_536)
def meaning(name: str) -> tuple[str, float]:
    """The role of a column name, or "", and its rank within that role."""
    words = vocabulary()
    if known := words.get("percent" if name == "%" else plain(name)):
        return known
    bare = _UNIT.sub("", unicodedata.normalize("NFKC", name).replace("_", " "))
    for spelling in plain(name), plain(bare):
        rest, marks = _ADJUSTED.subn("", spelling)
        if marks and (base := words.get(rest, ("", 0)))[0] in ("close", "price"):
            return "adjusted", 100 * PRICED.index(base[0]) + base[1]
    return words.get(plain(bare), ("split", 100) if _FACTOR.search(plain(name)) else ("", 0))


def role(name: str) -> str:
    """The role of a column name, or ""."""
    return meaning(name)[0]


def missing_codes(name: str) -> tuple[float, ...]:
    """The numbers that a vendor writes for no number in a column of this name."""
    codes = {plain(column): v.missing[column] for v in vendors() for column in v.missing}
    return tuple(codes.get(plain(name), ()))


def sign_is_a_mark(name: str) -> bool:
    """Whether a minus in a column of this name is a vendor's mark, and no part of the price."""
    return any(plain(name) == plain(column) for vendor in vendors() for column in vendor.unsigned)


def best(names: Row, roles: tuple[str, ...]) -> list[int]:
    """The columns that bear the best name of the first role that any of them has."""
    ranks = {
        at: (roles.index(role(name)), meaning(name)[1])
        for at, name in names.items()
        if role(name) in roles
    }
    top = min(ranks.values(), default=None)
    return [at for at, rank in ranks.items() if rank == top]


def named(names: Row, wanted: str) -> list[int]:
    """The columns that a user means by a name: as spelled, loosely, or by its role."""
    return (
        [at for at, name in names.items() if name == wanted]
        or [at for at, name in names.items() if plain(name) == plain(wanted) != ""]
        or (best(names, (role(wanted),)) if role(wanted) in ("volume", "close", "adjusted") else [])
    )


def pick(names: Row, wanted: str | None) -> list[int]:
    """The columns that an option names, which must be there."""
    if wanted is None:
        return []
    if found := named(names, wanted):
        return found
    raise OptionError(f"There is no column {wanted!r}. {suggest(wanted, names.values())}")


def side_column(names: Row, columns: dict[int, list[str]]) -> list[int]:
    """The column that says long or short, by its name or by its cells, if there is one."""
    sided = [
        at
        for at, cells in columns.items()
        if cells and all(cell.lower() in ("long", "short") for cell in cells)
    ]
    return (sided or best(names, ("side",)))[:1]


def may_be_ticker(name: str) -> bool:
    """Whether a name with a role, such as LOW, ID or DAY, may be an asset's."""
    return name.isupper() and len(name) <= 4


def label(text: str) -> str:
    """A ticker or a name as typed, without the spaces and invisible marks around it."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").strip("\ufeff\u200b ")
    text = text.strip(" \t\r\n\0")
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text
