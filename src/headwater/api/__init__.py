"""The Python interface."""

from headwater.api.project import Project

__all__ = ["Project"]
