"""Reuters-21578 in the ModApte split, with topics under the groups of the collection's documentation."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from contrasort.dataset_scripts.builders.base import HierarchicalBuilder
from contrasort.files.tables import clean_text

# Every other topic is a commodity, and its code is its name.
_GROUPS = {
    "": {"money-fx": "Money/Foreign Exchange", "ship": "Shipping", "interest": "Interest Rates"},
    "Corporate": {"acq": "Mergers/Acquisitions", "earn": "Earnings and Earnings Forecasts"},
    "Economic Indicator": {
        "bop": "Balance of Payments", "cpi": "Consumer Price Index", "cpu": "Capacity Utilisation",
        "gnp": "Gross National/Domestic Product", "housing": "Housing Starts", "income": "Personal Income",
        "instal-debt": "Instalment Debt/Consumer Credit", "inventories": "Inventories",
        "ipi": "Industrial Production Index", "jobs": "Unemployment", "lei": "Leading Economic Indicators",
        "money-supply": "Money Supply", "reserves": "Reserves", "retail": "Retail Sales", "trade": "Trade",
        "wpi": "Wholesale Price Index",
    },
    "Currency": {
        "austdlr": "Australian Dollar", "can": "Canadian Dollar", "cruzado": "Brazilian Cruzado",
        "dfl": "Netherlands Guilder/Florin", "dkr": "Danish Krone/Crown", "dlr": "U.S. Dollar",
        "dmk": "D-Mark", "lit": "Italian Lira", "nkr": "Norwegian Krone/Crown", "nzdlr": "New Zealand Dollar",
        "peseta": "Spanish Peseta", "rand": "South African Rand", "ringgit": "Malaysian Ringitt",
        "rupiah": "Indonesian Rupiah", "saudriyal": "Saudi Arabian Riyal", "sfr": "Swiss Franc",
        "skr": "Swedish Krona/Crown", "stg": "Sterling", "yen": "Japanese Yen",
    },
    "Energy": {
        "crude": "Crude Oil", "fuel": "Fuel Oil", "gas": "Gasoline", "heat": "Heating Oil/Gas Oil",
        "jet": "Jet and Kerosene", "naphtha": "Naphtha", "nat-gas": "Natural Gas",
        "pet-chem": "Petro-Chemicals", "propane": "Propane",
    },
}  # fmt: skip
_PATHS: dict[str, tuple[str, ...]] = {
    code: (group, name) if group else (name,)
    for group, names in _GROUPS.items()
    for code, name in names.items()
}


class Reuters21578(HierarchicalBuilder):
    """Stories with at least one topic. The last tenth of the training stories validates."""

    layout = "the files reut2-*.sgm, or one Parquet file a split"

    def locate_native(self, folder: Path) -> Sequence[Path]:
        return sorted(folder.glob("reut2-*.sgm"))

    def native_rows(self, split: str) -> list[tuple[str, list[tuple[str, ...]]]]:
        side = 'LEWISSPLIT="TEST"' if split == "test" else 'LEWISSPLIT="TRAIN"'
        rows: list[tuple[str, list[tuple[str, ...]]]] = []
        for path in self.files:
            # SGML with control characters, which XML parsers refuse.
            for attributes, story in re.findall(
                r"<REUTERS([^>]*)>(.*?)</REUTERS>", path.read_text("latin-1"), re.S
            ):
                codes = re.findall(r"<D>(.*?)</D>", _element("TOPICS", story))
                if codes and side in attributes and 'TOPICS="YES"' in attributes:
                    text = re.sub(
                        r"<DATELINE>.*?</DATELINE>|<[^>]*>", " ", _element("TEXT", story), flags=re.S
                    )
                    paths = [_PATHS.get(code, ("Commodity", code)) for code in codes]
                    rows.append((clean_text(html.unescape(text)), paths))
        cut = len(rows) * 9 // 10
        return {"train": rows[:cut], "validation": rows[cut:], "test": rows}[split]


def _element(tag: str, story: str) -> str:
    match = re.search(rf"<{tag}\b[^>]*>(.*?)</{tag}>", story, re.S)
    return match[1] if match else ""
