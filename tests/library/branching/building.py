from headwater.api.branching import build_branch
from tests.library.workspace import day


def build(shop, name="change", days=()):
    """Returns the branch and its contents, without the report that `preview` makes of them."""
    return build_branch(shop.project._session, name, [day(n) for n in days], lambda plan, base: None)
