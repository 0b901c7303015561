import subprocess
import sys

import pytest

CHECK = """
import sys
from headwater.checks.loading import import_gx
import_gx()
assert not {"scipy.stats", "altair", "boto3"} & sys.modules.keys()
from great_expectations.expectations.core import expect_column_kl_divergence_to_be_less_than as kl
assert kl.stats.entropy([1, 0], [0.5, 0.5], 2) == 1 and kl.alt.Chart is sys.modules["altair"].Chart
"""


@pytest.mark.slow
def test_what_gx_seldom_uses_is_imported_once_it_is_used():
    subprocess.run([sys.executable, "-c", CHECK], check=True)
