"""Releases that no pipeline made."""

from tests.library.web.client import day_page


def test_a_rollback_is_shown_to_those_who_may_read_all_that_it_touched(client, copy):
    copy.project.tag("audited", 1)
    number = copy.project.rollback(1, reason="<b>bad feed</b>", user="ada").release.number
    copy.project.maintain(retention="0")
    admin, clerk = client(), client("clerk")
    for path in ("releases", f"releases/{number}"):
        page = admin.html(path)
        assert "Rollback to" in page and "&lt;b&gt;bad feed" in page
    assert "audited" in admin.html("releases") and "expired" in admin.html("releases/2")
    undone = admin.html(day_page(3))
    assert "A rollback undid it." in undone and "Readers see none of it" in undone
    for path in (
        "",
        "tables",
        "tables/raw.orders",
        "tables/marts.sales/versions",
        "tables/raw.orders/profile",
    ):
        assert admin.get(path).status_code in (200, 303, 307), path
    assert "bad feed" not in clerk.html("releases")
    assert clerk.get(f"releases/{number}").status_code == 403
