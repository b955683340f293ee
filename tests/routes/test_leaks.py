"""An admin follows every link of a filled site. Then those with less access ask for the same addresses."""

import re
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import pytest
from django.urls import reverse

from evalhub.traffic.models import Item
from tests.routes import world
from tests.routes.url_map import all_routes, body_of, crawl, pattern_of

JUNK = ("\0", "9" * 30)


def starts():
    plain = [route.path for route in all_routes() if "<" not in route.pattern and route.rule != "token"]
    theirs = Item.objects.filter(tenant=world.THEIRS).first()
    return [*plain, reverse("item", args=[theirs.pk]), reverse("explorer_export") + "?format=jsonl"]


def leaks(client, urls, words):
    """A word of the address itself may come back, as in a search box."""
    found = []
    for url in urls:
        response = client.get(url)
        body = body_of(response)
        found += [f"{url} gave {response.status_code}"] * (response.status_code >= 500)
        for word in words:
            if word not in unquote(url) and (seen := re.search(f".{{0,60}}{word}.{{0,60}}", body)):
                found.append(f"{url} shows {seen[0]!r}")
    return found


def with_junk(urls):
    """Each query field of each route, once with each piece of junk."""
    spoiled = {}
    for url in map(urlsplit, urls):
        query = dict(parse_qsl(url.query))
        for name in query:
            for junk in JUNK:
                spoiled[pattern_of(url.path), name, junk] = f"{url.path}?{urlencode(query | {name: junk})}"
    return spoiled.values()


@pytest.mark.django_db
def test_no_page_breaks_runs_markup_or_shows_more_than_the_caller_may_see(fake_model, subtests):
    rubric = world.build(fake_model)
    admin = world.signed_in("admin")
    pages = crawl(admin, starts())
    bodies = {url: body_of(page) for url, page in pages.items() if "text/html" in page.get("Content-Type", "")}
    theirs = (world.THEIRS, world.SECRET)
    api = [f"{route.path}?rubric={rubric.name}" for route in all_routes() if route.rule == "token"]

    with subtests.test("the admin's walk reaches every page that a viewer may open, and meets what others must not"):
        reached = {pattern_of(url) for url, page in pages.items() if page.status_code == 200}
        assert {route.pattern for route in all_routes() if route.rule == "viewer"} - reached == set()
        assert all(any(word in body for body in bodies.values()) for word in (*theirs, world.REASONING))
        assert leaks(world.bearer("read"), api, theirs)
    with subtests.test("no link is broken"):
        assert [
            url
            for url, page in pages.items()
            if page.status_code >= 500 or (page.status_code == 404 and url not in starts())
        ] == []
    with subtests.test("markup stays text"):
        assert [url for url, body in bodies.items() if "<b onmouseover" in body] == []
    with subtests.test("junk in a query string is no server error"):
        assert leaks(admin, with_junk(pages), ()) == []
    with subtests.test("a viewer of one tenant sees nothing of another"):
        viewer = world.signed_in("viewer", tenants=[world.OURS])
        assert leaks(viewer, pages | crawl(viewer, starts(), per_kind=1), theirs) == []
    with subtests.test("nor does a token"):
        assert leaks(world.bearer("read", [world.OURS]), api, theirs) == []
    with subtests.test("an annotator sees no reasoning"):
        assert leaks(world.signed_in("annotator"), pages, [world.REASONING]) == []
