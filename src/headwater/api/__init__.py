"""The Python interface, which the command line, the Airflow tasks and the servers all go through.

`Project` has a method for each command. A method that takes more than a line or two calls a function in one of the
modules here, and imports that module only then, so that the quick commands start quickly.
"""

from headwater import extensions
from headwater.api.project import Project

__all__ = ["Project"]

extensions.register()
