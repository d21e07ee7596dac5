"""`farm token`, and signing in with one."""

import json

import pytest

from farm.lab.tokens import Role, Tokens, cookie_for
from tests.lab.browser import chromium


def test_a_token_is_shown_once_and_stored_as_a_hash(project):
    state = project.folder / ".farm"
    created = project.farm("token", "create", "room-a", "--role", "worker")
    [secret] = created.stdout.splitlines()
    assert Tokens(state).find(secret).role is Role.WORKER
    assert (state / ".gitignore").read_text() == "*\n"

    again = project.farm("token", "create", "room-a", "--role", "run")
    assert (again.status, again.stdout) == (2, "")
    assert "`farm token revoke room-a" in again.stderr
    listed = project.farm("token", "list", "--format", "json").stdout
    [token] = json.loads(listed)["tokens"]
    assert (token["name"], token["role"]) == ("room-a", "worker")
    [file] = (state / "tokens").iterdir()
    for hidden in (secret, cookie_for(secret)):
        assert hidden[-64:] not in file.read_text() + listed + created.stderr

    assert project.farm("token", "revoke", "room-a").status == 0
    assert Tokens(state).find(secret) is None
    assert project.farm("token", "revoke", "room-a").status == 2


@pytest.mark.parametrize("name", ["", "two words", "../up", "a\n", "a" * 101])
def test_a_name_is_one_word(project, name):
    done = project.farm("token", "create", name, "--role", "read")
    assert (done.status, done.stdout) == (2, "")
    assert "cannot name a token" in done.stderr


def test_a_link_survives_signing_in(served):
    link = f"{served.url}/runs?label=a+b#view"
    with chromium() as browser:
        page = browser.new_page()
        assert page.goto(link).status == 401
        for secret, then in (("wrong", "does not know"), (served.secrets["read"], "Runs")):
            page.get_by_label("Token").fill(secret)
            with page.expect_navigation():
                page.get_by_role("button", name="Sign in").click()
            assert then in page.locator("main").inner_text()
        assert (page.url, page.evaluate("document.cookie")) == (link, "")

        page.goto(f"{served.url}/sign-out")
        with page.expect_navigation():
            page.get_by_role("button", name="Sign out").click()
        assert page.goto(link).status == 401
