from headwater.api.branching import build_branch
from tests.library.workspace import day


def build(shop, name="change", days=()):
    """Returns the branch and its contents, without the report that `preview` makes of them."""
    with shop.project._previewing(name) as session:
        return build_branch(session, name, [day(n) for n in days], lambda plan, base: None)
