"""The pages' routes, with one module for each section of the site."""

from typing import Annotated

from pydantic import Field

# Release numbers, pages and the like. The database's integers have 32 bits.
Number = Annotated[int, Field(ge=1, le=10**7)]
