"""Two people finish a queue by keyboard, against a real web server that is killed halfway."""

import os
import signal

import pytest
from playwright.sync_api import expect

from calibration.models import Label
from calibration.queues.progress import is_done
from tests.accessibility import serious_violations
from tests.calibration.labelling.support import make_queue
from tests.factories import make_user
from tests.installation import Installation, free_port

pytestmark = pytest.mark.django_db(transaction=True)
PASSWORD = "a long password"


@pytest.fixture
def site(tmp_path):
    """Starts `evalhub web` on this test's database."""
    with Installation(tmp_path / "home") as installation:
        installation.env = {**os.environ, "EVALHUB_WEB_PROCESSES": "1"}
        port = free_port()
        yield lambda: installation.up(command="web", port=port)


def sign_in(page, url, name):
    page.goto(f"{url}/label/")
    expect(page.get_by_label("Username")).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    page.keyboard.type(f"{PASSWORD}\n")
    expect(page.locator("#item")).to_be_visible()


def follow(page, name):
    link = page.get_by_role("link", name=name)
    expect(link).to_be_visible()
    for _ in range(80):
        page.keyboard.press("Tab")
        if link.evaluate("link => link === document.activeElement"):
            return page.keyboard.press("Enter")
    raise AssertionError(f"Tab never reaches {name}.")


def test_two_people_finish_a_queue_through_an_overlap_an_undo_a_restart_and_an_adjudication(site, browser, page):
    queue = make_queue(10, overlap_share=0.3)
    make_user("admin", username="first", password=PASSWORD)
    make_user("annotator", username="second", password=PASSWORD)
    pages = {"first": page, "second": browser.new_context(color_scheme="dark").new_page()}
    server = site()
    meant = {}

    def label(name, value):
        meant[name, pages[name].locator(".question").inner_text()] = value
        pages[name].keyboard.press(str(value))

    def settle(tab):
        expect(tab.get_by_text("All saved")).to_be_visible()

    for name, tab in pages.items():
        sign_in(tab, server.url, name)
        assert serious_violations(tab) == []

    label("first", 5)
    page.keyboard.press("u")
    expect(page.locator("#reopened")).to_be_visible()
    label("first", 1)
    settle(page)

    server.stop(signal.SIGKILL)
    for name, value in (("first", 1), ("second", 4)):
        label(name, value)
        expect(pages[name].locator("[data-saving=offline]")).to_be_visible()
        expect(pages[name].locator("[data-saving=offline]")).to_contain_text("Unsaved: 1")
    assert serious_violations(page) == []
    server = site()

    for _ in range(10):
        for name, value in (("first", 1), ("second", 4)):
            settle(pages[name])
            if pages[name].locator("#item").is_visible():
                label(name, value)
    for tab in pages.values():
        expect(tab.get_by_text("The queue is finished")).to_be_visible()
    stored = Label.objects.filter(replaced_at=None).values_list("annotator__name", "item__query", "value")
    assert sorted(stored) == sorted((*who_and_what, value) for who_and_what, value in meant.items())
    assert (len(meant), Label.objects.count(), is_done(queue)) == (13, 14, True)

    follow(page, "Adjudicate (3)")
    for waiting in (3, 2, 1):
        expect(page.locator(".lede")).to_contain_text(f"{waiting} item")
        page.wait_for_load_state()
        if waiting == 2:
            assert serious_violations(page) == []
            page.keyboard.press("g")
        page.keyboard.press("3")
    expect(page.get_by_text("Nothing waits for adjudication")).to_be_visible()
    assert list(Label.objects.filter(kind="adjudication").values_list("value", flat=True)) == [3, 3, 3]
    assert queue.rubric.gold.count() == 1

    for path in ("/queue/?state=labelled", "/my-labels/", "/adjudicate/"):
        page.goto(server.url + path)
        assert serious_violations(page) == []
