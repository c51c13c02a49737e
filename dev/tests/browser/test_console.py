"""Each page's job, on what `cargo demo` leaves. The tests share that demo, so they run in this order."""

import csv
import re
from pathlib import Path

from playwright.sync_api import Locator, Page, expect

from conftest import Demo, inspect

MARKUP = "<img src=x onerror=\"alert('x')\">"


def main(page: Page) -> Locator:
    return page.get_by_role("main")


def follow(page: Page, name: str) -> None:
    page.get_by_role("link", name=name).first.click()


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name).click()


def search(page: Page, text: str) -> None:
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def tab_to(page: Page, target: Locator) -> None:
    page.wait_for_load_state()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("it => it === document.activeElement"):
            return
    raise AssertionError(f"the keyboard does not reach {target}")


def download(page: Page, name: str) -> list[dict[str, str]]:
    with page.expect_download() as started:
        follow(page, name)
    return list(csv.DictReader(Path(started.value.path()).read_text("utf-8-sig").splitlines()))


def upload(page: Page, name: str, text: str) -> None:
    follow(page, "Batches")
    page.get_by_label("Pay a file").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    )
    press(page, "Upload")
    expect(main(page)).to_contain_text(name)


def await_counting(overview: Page) -> None:
    """The workers count the day, and note the keys of its metadata, in the background."""
    for _ in range(150):
        if "JPY" in main(overview).inner_text():
            return
        overview.wait_for_timeout(1000)
        overview.reload()
    raise AssertionError("the demo's transfers were never counted")


def test_the_overview_leads_to_what_needs_a_person(dana: Page) -> None:
    await_counting(dana)
    for tile in ["Reviews 3", "Batches to approve 1", "Paused batches 1", "Breaks in the books 1"]:
        expect(main(dana).get_by_role("link", name=tile)).to_be_visible()
    expect(dana.get_by_role("row", name="JPY")).to_contain_text("1,250,000 JPY")
    expect(dana.get_by_role("img", name="Transfers in each hour")).to_be_visible()
    inspect(dana, "overview")
    follow(dana, "Undelivered events")
    inspect(dana, "events")
    press(dana, "Try these now")
    expect(dana.get_by_role("status")).to_contain_text("will be tried now")
    follow(dana, "Overview")
    follow(dana, "Stuck transfers")
    expect(main(dana)).to_contain_text("Nothing is stuck")
    press(dana, "Sign out")
    expect(dana.get_by_role("alert")).to_have_text("You have signed out.")
    inspect(dana, "sign-in")
    dana.go_back()
    expect(dana.get_by_role("heading")).to_have_text("Sign in")


def test_one_box_finds_anything_and_lists_are_filtered_and_paged(erik: Page, demo: Demo) -> None:
    await_counting(erik)
    for text, heading in [
        ("invoice-7733", "1,250,000 JPY"),
        ("bonuses", "bonuses"),
        ("carol", "alpha:carol"),
    ]:
        search(erik, text)
        expect(erik.get_by_role("heading", level=1)).to_contain_text(heading)
    search(erik, "1042")
    expect(erik.get_by_role("rowheader")).to_have_text(["alpha:order-1042"])
    search(erik, "st")
    expect(main(erik)).to_contain_text("beta:staff-1")
    inspect(erik, "search")
    search(erik, "<b>bold</b>")
    expect(main(erik)).to_contain_text("<b>bold</b>” Nothing was found", use_inner_text=True)
    search(erik, MARKUP)
    expect(erik.get_by_label("Metadata")).to_have_value(MARKUP)
    follow(erik, "Transfers")
    inspect(erik, "transfers")
    erik.get_by_label("Status").select_option("Refused")
    press(erik, "Filter")
    expect(erik.get_by_role("rowheader")).to_have_text(["alpha:t2"])
    follow(erik, "Accounts")
    inspect(erik, "accounts")
    follow(erik, "Next page")
    expect(erik.get_by_role("rowheader").last).to_have_text("beta:steelworks")
    erik.goto(f"{demo.address}/account?id=alpha:nobody")
    expect(erik.get_by_role("alert")).to_contain_text("does not exist")
    inspect(erik, "not-found")


def test_a_hold_is_captured_in_part_and_reversed_once(dana: Page, demo: Demo) -> None:
    search(dana, "order-1041")
    expect(main(dana)).to_contain_text("has had 20.00 USD of it back")
    inspect(dana, "transfer")
    before = demo.balance_minor("alpha:carol")
    search(dana, "order-1042")
    follow(dana, "Capture")
    dana.get_by_text("Change the amounts").click()
    dana.get_by_label("beta:shop").fill("999")
    press(dana, "Show what would happen")
    expect(dana.get_by_role("alert")).to_contain_text("more than")
    dana.get_by_label("beta:shop").fill("200")
    press(dana, "Show what would happen")
    expect(main(dana)).to_contain_text("alpha:carol gets 24.91 USD back.")
    inspect(dana, "capture")
    dana.get_by_label("Reason").fill(MARKUP)
    press(dana, "Capture")
    expect(main(dana)).to_contain_text(f"Captured by dana: {MARKUP}")

    follow(dana, "Reverse")
    dana.get_by_text("Change the amounts").click()
    dana.get_by_label("beta:shop").fill("10")
    dana.get_by_label("alpha:fees").fill("0")
    press(dana, "Show what would happen")
    expect(main(dana)).to_contain_text("beta:shop gives back 10.00 USD.")
    dana.get_by_label("Reason").fill("late delivery")
    dana.get_by_role("button", name="Reverse").dblclick()
    expect(dana.get_by_role("heading", level=1)).to_contain_text("Partly reversed")
    dana.reload()
    dana.go_back()
    expect(dana.get_by_role("status")).to_contain_text("has been asked for already")
    assert demo.balance_minor("alpha:carol") == before + 2491 + 1000


def test_reviews_are_decided_by_keyboard_and_never_by_their_sender(
    dana: Page, erik: Page, demo: Demo
) -> None:
    search(dana, "invoice-7730")
    expect(main(dana)).to_contain_text("You sent it, so somebody else must decide it")
    expect(dana.get_by_role("link", name="Approve")).to_have_count(0)
    inspect(dana, "transfer-in-review")

    follow(erik, "Reviews")
    expect(erik.get_by_role("rowheader")).to_contain_text(["invoice-7730", "invoice-7731", "invoice-7732"])
    inspect(erik, "reviews")
    tab_to(erik, erik.get_by_label("Pick all"))
    erik.keyboard.press("Space")
    tab_to(erik, erik.get_by_label("Pick alpha:invoice-7732"))
    erik.keyboard.press("Space")
    tab_to(erik, erik.get_by_role("button", name="Approve"))
    erik.keyboard.press("Enter")
    expect(main(erik)).to_contain_text("55,865.40 USD will go on to be paid")
    inspect(erik, "approve")
    # This one comes after erik has looked.
    late = {"transaction_id": MARKUP, "memo": MARKUP, "amount": {"amount": 600_000, "currency": "USD"}}
    demo.api("transfers", late | {"source_account_id": "alpha:treasury", "target_account_id": "beta:shop"})
    tab_to(erik, erik.get_by_label("Reason"))
    erik.keyboard.type("matches the invoices\n")
    expect(erik.get_by_role("status")).to_have_text("2 transfers approved.")
    expect(erik.get_by_role("rowheader")).to_contain_text(["invoice-7732", MARKUP])

    follow(erik, MARKUP)
    follow(erik, "Cancel and refund")
    erik.get_by_label("Reason").fill("not ours")
    press(erik, "Cancel 1 transfer")
    expect(erik.get_by_role("heading", level=1)).to_contain_text("Refunded")
    expect(main(erik).locator("img")).to_have_count(0)
    inspect(erik, "transfer-refunded")
    assert demo.balance_minor("beta:steelworks") == 4_825_000


def test_a_file_is_checked_sent_approved_by_another_and_reported(dana: Page, erik: Page, demo: Demo) -> None:
    def check(rows: str, name: str) -> None:
        upload(dana, "<b>march.csv", f"Staff;Net;Note\n{rows}")
        dana.get_by_label("Payee").select_option(label="Staff")
        dana.get_by_role("combobox", name="Amount").select_option(label="Net")
        dana.get_by_label("Pay every row from").fill("alpha:treasury")
        dana.get_by_label("Currency of every row").fill("USD")
        dana.get_by_label("A name for this batch").fill(name)
        if name == "faulty":
            inspect(dana, "columns")
        press(dana, "Check the file")

    check("beta:staff-1;40,00;March\nbeta:staff-2;forty;March\n", "faulty")
    expect(dana.get_by_role("row").last).to_contain_text(re.compile("3.*forty"))
    inspect(dana, "faults")
    rows = "beta:staff-1;4000,00;March\nbeta:staff-2;4500,50;March\nbeta:gone;3000,00;March\n"
    check(rows, "march")
    expect(main(dana)).to_contain_text("11,500.50 USD will be paid, in 3 rows")
    inspect(dana, "preview")
    dana.get_by_role("button", name="Send the batch").dblclick()
    expect(main(dana)).to_contain_text("You sent it, so somebody else must approve it")
    expect(dana.get_by_role("link", name="Approve")).to_have_count(0)

    follow(erik, "Batches to approve")
    expect(erik.get_by_label("Pay a file")).to_have_count(0)
    follow(erik, "march")
    follow(erik, "Approve")
    inspect(erik, "approve-batch")
    erik.get_by_label("Reason").fill("matches the payslips")
    press(erik, "Approve the batch")

    # Her page follows by itself.
    expect(dana.get_by_role("heading", level=1)).to_contain_text("Finished")
    inspect(dana, "batch")
    assert [row["status"] for row in download(dana, "Download report")] == ["COMPLETED"] * 2 + ["COMPENSATED"]
    assert [row["to"] for row in download(dana, "Download retry file")] == ["beta:gone"]
    assert demo.balance_minor("beta:staff-2") == 450_050
    check(rows, "march-again")
    expect(dana.get_by_role("alert")).to_contain_text("repeat payments of the batch march")

    follow(dana, "Batches")
    inspect(dana, "batches")
    follow(dana, "bonuses")
    follow(dana, "Stop")
    dana.get_by_label("Reason").fill("the board said no")
    press(dana, "Stop the batch")
    expect(dana.get_by_role("heading", level=1)).to_contain_text("Stopped")
    assert len(download(dana, "Download retry file")) == 40


def test_an_account_has_its_statement_and_can_be_frozen(dana: Page, erik: Page) -> None:
    search(erik, "alpha:alice")
    expect(main(erik)).not_to_contain_text("Freeze")
    search(dana, "alpha:alice")
    expect(main(dana)).to_contain_text("Balance 87.50 USD")
    entries = download(dana, "Download CSV")
    assert (entries[0]["kind"], entries[-1]["balance"]) == ("funding", "87.50")
    for verb, status in [("Freeze", "Frozen"), ("Unfreeze", "Open")]:
        dana.get_by_text(f"{verb} this account").click()
        dana.get_by_label("Reason").fill("a lost phone")
        press(dana, verb)
        expect(dana.get_by_role("heading", level=1)).to_contain_text(status)
    inspect(dana, "account")
    dana.get_by_label("Last day").fill("2020-01-31")
    press(dana, "Show")
    expect(main(dana)).to_contain_text("No money moved in this period")


def test_the_books_balance_and_a_break_is_shown_until_it_is_made_good(dana: Page) -> None:
    follow(dana, "Books")
    expect(dana.get_by_role("row", name="Payout contradicted")).to_contain_text("payout-88")
    press(dana, "Add up")
    expect(dana.get_by_role("row", name="Total USD")).to_contain_text("0.00 USD")
    inspect(dana, "books")
    search(dana, "payout-88")
    follow(dana, "Acknowledge")
    dana.get_by_label("Reason").fill("paid by hand")
    press(dana, "Acknowledge")
    expect(dana.get_by_role("status")).to_have_text("That is done.")
    follow(dana, "Books")
    press(dana, "Reconcile now")
    expect(main(dana)).to_contain_text("No break was found")
