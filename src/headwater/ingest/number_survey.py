"""Collects evidence about a column of numbers, for proposing its decimal mark, unit and type."""

import re
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

_OTHER_MARK = {".": ",", ",": "."}
_VERSION = r"^\d+(\.(0|[1-9]\d*))?$"
_MOST_VERSIONS = 2000
_MANY, _FEW = 5, 100
_POINT_CURRENCIES = {"$", "US$", "USD", "£", "GBP"}  # in which 1,200 is never a little over one


def any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(text, pattern).true_count)


def all_match(text: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(text, pattern).false_count


@dataclass
class NumberSurvey:
    """What has been seen of one column's numbers, over any number of files."""

    units: set[str] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)  # the decimal marks that values prove
    likely_marks: set[str] = field(default_factory=set)  # those that only the column as a whole points to
    unsure: set[str] = field(default_factory=set)  # the signs in values that have two readings, as 1,234 has
    doubts_dots: bool = False  # whether it came in a semicolon-separated file, where 1.234 is ambiguous
    # The numbers of decimal places, under each decimal mark.
    scales: dict[str, set[int]] = field(default_factory=lambda: {".": set(), ",": set()})
    longest: int = 0  # in significant digits
    has_bare: bool = False  # whether a value other than zero has no unit
    has_fraction: bool = False
    has_exponent: bool = False
    only_codes: bool = True  # whether every value is like 1e5 or 12E3, if it is not plain digits
    versions: set[str] | None = field(default_factory=set)  # its values, while all could be version numbers

    few: set[str] | None = field(default_factory=set)  # its values, while there are only a few

    @property
    def has_lists(self) -> bool:
        """Whether values such as 2,4 look like lists of the column's other values, and not decimals.

        It is never so in a semicolon-separated file.
        """
        joined = [value for value in self.few or () if "," in value]
        are_parts = all(part in (self.few or ()) for value in joined for part in value.split(","))
        return bool(joined) and are_parts and not self.doubts_dots

    def add(self, distinct: pa.Array) -> None:
        """Take in values that are all numbers, with no unit."""
        is_few = self.few is not None and len(distinct) <= _FEW and len(self.few) <= _FEW
        self.few = {*(self.few or ()), *distinct.to_pylist()} if is_few else None
        digits = pc.replace_substring_regex(distinct, r"^[^\d.,]+|[^\d.,]+$", "")
        is_unsure = pc.match_substring_regex(digits, r"^[1-9]\d{0,2}[.,]\d{3}$")
        unsure, sure = digits.filter(is_unsure), digits.filter(pc.invert(is_unsure))
        for mark, other in _OTHER_MARK.items():
            if any_match(
                sure, rf"^[^{mark}]*[{mark}][^.,]*$|^[^{mark}]*[{other}][^{mark}]*[{other}][^{mark}]*$"
            ):
                self.marks.add(mark)
            if len(unsure) and any_match(unsure, re.escape(other)):
                self.unsure.add(other)
                if _counts_in_thousands(digits, other) or (mark == "." and self.units & _POINT_CURRENCIES):
                    self.likely_marks.add(mark)
            fractions = pc.struct_field(pc.extract_regex(digits, rf"[{mark}](?P<f>\d*)"), "f")
            self.scales[mark].update(pc.fill_null(pc.utf8_length(fractions), 0).unique().to_pylist())
        significant = pc.replace_substring_regex(digits, r"[eE].*|^[^1-9]+|\D", "")
        self.longest = max(self.longest, pc.max(pc.utf8_length(significant)).as_py())
        self.has_fraction = self.has_fraction or not all_match(digits, r"^\d+([.,]0{1,2})?$")
        self.has_exponent = self.has_exponent or any_match(digits, "[eE]")
        self.only_codes = self.only_codes and all_match(digits, r"^\d+([eE]\d+)?$")
        if self.versions is not None and len(self.versions) + len(distinct) <= _MOST_VERSIONS:
            self.versions = (
                self.versions.union(distinct.to_pylist()) if all_match(distinct, _VERSION) else None
            )
        else:
            self.versions = None

    def possible_marks(self, *, among_commas: bool) -> set[str]:
        """Return the decimal marks that the column may have: none if no value has one, and both if it is unclear.

        `among_commas` says that another column has decimal commas, which puts 1.234 in doubt here.
        """
        if self.marks or not self.unsure:
            return self.marks
        if self.unsure == {"."} and not (self.doubts_dots or among_commas):
            return {"."}
        return self.likely_marks or set(_OTHER_MARK)


def _counts_in_thousands(digits: pa.Array, sign: str) -> bool:
    """Whether 1,234 stands among many whole numbers in the hundreds, and no number over 999 lacks the sign."""
    hundreds = pc.match_substring_regex(digits, r"^\d{3}$").true_count
    return bool(hundreds >= _MANY) and all_match(digits, rf"^\d{{1,3}}([{sign}]\d{{3}})*$")
