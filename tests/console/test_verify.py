import json

import httpx
from django.test import Client
from playwright.sync_api import expect

from apps.console.pages.verify import MAX_SEGMENT_MIB
from tests.support.chains import Chain, segment
from tests.support.chromium import Tab

CHAIN = Chain().grow(3).rotate().grow(2)
FILES = {
    "segment": segment(CHAIN),
    "keys": json.dumps(CHAIN.keys).encode("utf-16"),
    "checkpoint": CHAIN.checkpoint().replace("\n", "\r\n").encode("cp1252"),
}


def test_a_visitor_with_no_account_learns_whether_a_segment_is_whole(stack, chromium):
    tab = Tab(chromium, stack.url, "iphone")
    tab.goto("/verify")

    def upload(files):
        for name, content in files.items():
            file = {"name": name, "mimeType": "text/plain", "buffer": content}
            tab.locator(f"[name={name}]").set_input_files(file)
        tab.button("Verify").click()
        return expect(tab.get_by_role("status"))

    upload(FILES | {"segment": segment(CHAIN[:5])}).to_contain_text("(truncation). Entry 6")
    upload(FILES).to_contain_text("matches it up to entry 6")
    tab.inspect("verify")
    tab.context.close()


def test_a_program_gets_json_and_a_bad_upload_a_reason(stack):
    def upload(**changes):
        files = {name: file for name, file in (FILES | changes).items() if file is not None}
        accept = {"Accept": "application/json"}
        return httpx.post(
            f"{stack.url}/verify", files=files, headers=accept, trust_env=False
        ).json()

    later = upload(segment=segment(CHAIN[4:]), proof=CHAIN.proof(6, 6).encode())

    assert (later["valid"], later["first_seq"], later["matched_through"]) == (True, 5, 6)
    assert upload(segment=b"\xff\x00")["fault"] == "malformed"
    assert upload(segment=b"")["fault"] == "empty"
    assert upload(keys=b"{}")["code"] == "bad_keys"
    assert upload(keys=None)["message"] == "keys: Choose a file."
    assert "over 8 MiB" in upload(segment=b" " * (MAX_SEGMENT_MIB * 2**20 + 1))["message"]


def test_it_works_with_no_database(django_db_blocker, tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)

    with (
        django_db_blocker.block(),
        (tmp_path / "segment").open("rb") as entries,
        (tmp_path / "keys").open("rb") as keys,
    ):
        page = Client(SERVER_NAME="localhost").post("/verify", {"segment": entries, "keys": keys})

    assert "Valid: entries 1 to 6" in page.text
