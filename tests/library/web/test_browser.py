"""The pages in Chromium, inside Airflow with its scheduler. It is slow to start, so one test goes through it all."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.library.airflow.live import live_airflow
from tests.library.web.client import COLUMNS, MARKUP, deliver_orders
from tests.library.workspace import at_most, day

DAG = """
from airflow.sdk import DAG
from headwater.airflow import pipeline_tasks, run_parameters

with DAG("shop", params=run_parameters(), is_paused_upon_creation=False):
    pipeline_tasks("shop", project=__file__)
"""
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE = 300_000


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1360, "height": 900}, color_scheme="light", locale="en-GB")
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield page


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_a_fault_is_held_diagnosed_approved_and_released(shop):
    shop.source(columns=COLUMNS)
    shop.suite("raw.orders", at_most("amount", 100))
    shop.job(
        "sales", "raw_orders", 'return raw_orders.select("_day", (F.col("amount") * 100).alias("cents"))'
    )
    shop.suite("clean.sales", at_most("cents", 10_000))
    shop.write("dags/shop.py", DAG)
    for n in range(1, 5):
        deliver_orders(shop, n, *([900] if n == 3 else []))
    with live_airflow(shop.root) as airflow, chromium() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: faults.append(m.text) if "Content Security Policy" in m.text else None)
        pages = log_in(page, airflow)
        trigger_a_range(pages)
        see_the_fault_held(pages)
        open_its_diagnosis(pages)
        approve_it(pages)
        the_pages_follow_airflow(page, pages)
    assert faults == []
    assert shop.days("clean.sales") == [1, 2, 3, 4]


def log_in(page, airflow):
    page.goto(airflow.url)
    page.locator("input[name=username]").fill(airflow.user)
    page.locator("input[name=password]").fill(airflow.password)
    page.locator("button[type=submit]").click()
    page.get_by_role("link", name="Headwater").first.click()
    return page.frame_locator("iframe")


def trigger_a_range(pages):
    pages.locator("input[name=first]").fill(str(day(1)))
    pages.locator("input[name=last]").fill(str(day(4)))
    pages.get_by_role("button", name="Run").click()
    expect(pages.get_by_text("Release 1 is published")).to_be_visible()


def see_the_fault_held(pages):
    pages.get_by_role("link", name="Overview").click()
    expect(pages.locator(".month .published")).to_have_text(["1", "2", "4"])
    pages.get_by_label("2024-01-04: published").press("ArrowLeft")
    pages.locator(":focus").press("Enter")
    expect(pages.get_by_role("heading", level=1)).to_have_text("Wednesday, 3 January 2024 Held")
    expect(pages.locator(".samples").first.locator("td")).to_contain_text(["900", MARKUP, "masked"])


def open_its_diagnosis(pages):
    pages.get_by_role("link", name="Show in the graph").click()
    source, job = (
        pages.get_by_role("group", name=name, exact=True) for name in ("raw.orders", "clean.sales")
    )
    expect(source.locator(".flag, .lit")).to_have_text(["Cause", "amount"])
    expect(job.locator(".flag, .lit")).to_have_text(["Symptom", "cents"])
    expect(pages.locator(".world path.lit")).to_have_count(1)
    source.locator(".head").click()
    expect(source.locator(".row")).to_contain_text(list(COLUMNS))
    source.get_by_role("button", name="amount").click()
    expect(pages.locator(".inspector")).to_contain_text("clean.sales.cents transformation")
    before = job.bounding_box()
    pages.locator(".canvas").press("-")
    assert job.bounding_box()["width"] < before["width"]


def approve_it(pages):
    pages.get_by_role("link", name="Approve or reject").click()
    pages.get_by_label("Reason").fill("A real order")
    pages.get_by_role("button", name="Approve and publish").click()
    pages.get_by_role("link", name="See the release").click()
    expect(pages.get_by_role("heading", level=1)).to_have_text("Release 2 Latest")
    expect(pages.locator("#approvals li")).to_have_text(re.compile(r"admin\s*2024-01-03\s*A real order"))


def the_pages_follow_airflow(page, pages):
    """Its address, its theme, and its own pages."""
    expect(page).to_have_url(re.compile("/plugin/headwater/headwater/releases/2$"))
    page.evaluate("localStorage.setItem('theme', 'dark')")
    page.reload()
    expect(pages.locator("html")).to_have_css("color-scheme", "dark")
    pages.get_by_role("link", name="Open its run in Airflow").click()
    expect(page.locator("iframe")).to_have_count(0)
    expect(page).to_have_url(re.compile("/dags/shop/runs/manual"))
    page.goto(page.url.partition("/runs/")[0] + "/plugin/headwater-days")
    expect(pages.locator(".month .published")).to_have_count(4)
