"""Mocks of how well-known APIs page. Each is a function of the records that it holds and a request's query."""

SIZE = 3


def cut(rows, start):
    """Returns the page that starts there, and where the next starts, or None."""
    start = int(start)
    return rows[start : start + SIZE], start + SIZE if start + SIZE < len(rows) else None


def opaque(position):
    return position and f"c{position}=="


def position(cursor):
    return int(cursor.strip("c=")) if cursor else 0


def present(**fields):
    return {name: value for name, value in fields.items() if value}


def github(rows, query):
    """A bare list. Only the Link header tells of other pages, and it is left out if there are none."""
    number = max(int(query.get("page", 1)), 1)
    page, more = cut(rows, (number - 1) * SIZE)
    links = [f'<HOST/?page={number - 1}>; rel="prev"'] * (number > 1)
    if more:
        links += [
            f'<HOST/?page={number + 1}>; rel="next"',
            f'<HOST/?page={-(-len(rows) // SIZE)}>; rel="last"',
        ]
    return 200, present(Link=", ".join(links)), page


def stripe(rows, query):
    """A flag and no cursor. The client sends the last id that it got, and an unknown id is an error."""
    ids = [None, *(row["id"] for row in rows)]
    if query.get("starting_after") not in ids:
        return 400, {}, {"error": {"type": "invalid_request_error"}}
    page, more = cut(rows, ids.index(query.get("starting_after")))
    return {"object": "list", "url": "/v1/charges", "has_more": bool(more), "data": page}


def salesforce(rows, query):
    """A total, a `done` flag, and until then a relative address."""
    page, more = cut(rows, query.get("locator", 0))
    link = present(nextRecordsUrl=more and f"/services/data/v63.0/query?locator={more}")
    return {"totalSize": len(rows), "done": not more, **link, "records": page}


def airtable(rows, query):
    """An opaque cursor that is called `offset`, and is left out at the end."""
    if not query.get("offset", "itr").startswith("itr"):
        return 422, {}, {"error": {"type": "LIST_RECORDS_ITERATOR_NOT_AVAILABLE"}}
    page, more = cut(rows, query.get("offset", "itr/0").partition("/")[2])
    return {"records": page, **present(offset=more and f"itr/{more}")}


def jira(rows, query):
    """The client counts records in `startAt`. Each page has the total, and says whether it is the last."""
    start = int(query.get("startAt", 0))
    page, more = cut(rows, start)
    return {"startAt": start, "maxResults": SIZE, "total": len(rows), "isLast": not more, "values": page}


def microsoft_graph(rows, query):
    """A whole address under a key with a dot in it, which is left out at the end."""
    page, more = cut(rows, position(query.get("$skiptoken")))
    link = {"@odata.nextLink": f"HOST/v1.0/users?$skiptoken={opaque(more)}"} if more else {}
    return {"@odata.context": "HOST/v1.0/$metadata#users", **link, "value": page}


def slack(rows, query):
    """A nested cursor that is empty at the end. An error has status 200."""
    if not query.get("cursor", "c").startswith("c"):
        return {"ok": False, "error": "invalid_cursor"}
    page, more = cut(rows, position(query.get("cursor")))
    return {"ok": True, "members": page, "response_metadata": {"next_cursor": opaque(more) or ""}}


def hubspot(rows, query):
    """A cursor two objects down. The last page has no `paging` at all."""
    page, more = cut(rows, query.get("after", 0))
    return {"results": page, **present(paging=more and {"next": {"after": str(more)}})}


def zendesk(rows, query):
    """Even the last page has a cursor and a link, so only the flag tells the end."""
    start = position(query.get("page[after]"))
    page, more = cut(rows, start)
    cursor = opaque(start + len(page)) if page else None
    return {
        "tickets": page,
        "meta": {"has_more": bool(more), "after_cursor": cursor, "before_cursor": cursor and f"c{start}"},
        "links": {"next": cursor and f"HOST/api/v2/tickets?page[after]={cursor}"},
    }


def gmail(rows, query):
    """A token that goes back under another name, a total that is only an estimate, and no list if it is empty."""
    page, more = cut(rows, position(query.get("pageToken")))
    return {**present(messages=page, nextPageToken=opaque(more)), "resultSizeEstimate": 201 if rows else 0}


def wordpress(rows, query):
    """A bare list in numbered pages, with totals in headers. A number past the end is an error."""
    number, pages = int(query.get("page", 1)), -(-len(rows) // SIZE)
    if number < 1 or number > max(pages, 1):
        return 400, {}, {"code": "rest_post_invalid_page_number", "data": {"status": 400}}
    return 200, {"X-WP-Total": len(rows), "X-WP-TotalPages": pages}, cut(rows, (number - 1) * SIZE)[0]


# Each with the `records` and `pages` that read it.
APIS = {
    github: (None, {"link_header": True}),
    stripe: ("data", {"last_record": "id", "parameter": "starting_after"}),
    salesforce: ("records", {"next_url": "nextRecordsUrl"}),
    airtable: ("records", {"cursor": "offset", "parameter": "offset"}),
    jira: ("values", {"offset": True, "parameter": "startAt"}),
    microsoft_graph: ("value", {"next_url": "@odata.nextLink"}),
    slack: ("members", {"cursor": "response_metadata.next_cursor", "parameter": "cursor"}),
    hubspot: ("results", {"cursor": "paging.next.after", "parameter": "after"}),
    zendesk: ("tickets", {"next_url": "links.next"}),
    gmail: ("messages", {"cursor": "nextPageToken", "parameter": "pageToken"}),
    wordpress: (None, {"first_page": 1, "parameter": "page"}),
}
