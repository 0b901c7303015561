"""glossary.yml: the synonyms that search uses."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from headwater.project.documents import Document, read_document

FILE = "glossary.yml"


def _listed(synonyms: object) -> object:
    """Split a text at its commas. Without brackets, YAML reads `sales, turnover` as one text."""
    return [text.strip() for text in synonyms.split(",")] if isinstance(synonyms, str) else synonyms


class Glossary(Document, frozen=True, coerce_numbers_to_str=True):
    """The contents of glossary.yml."""

    terms: dict[str, Annotated[list[str], BeforeValidator(_listed)]] = {}  # each with its synonyms


def read_glossary(root: Path) -> Glossary:
    return read_document(root, root / FILE, Glossary) if (root / FILE).is_file() else Glossary()
