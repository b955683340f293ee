"""A real `evalhub web` on this test's database, spoken to as a proxy that ends TLS would."""

import os
import re

import httpx2
import pytest

from evalhub.accounts.invitations import invite


@pytest.mark.django_db(transaction=True)
def test_behind_a_tls_proxy_forms_work_and_cookies_are_secure(installation):
    public = "https://evalhub.example.com"
    installation.env = {**os.environ, "EVALHUB_SITE_URL": public, "EVALHUB_WEB_PROCESSES": "1"}
    site = installation.up(command="web")
    path = invite("admin", actor="test")
    proxied = {"Host": "evalhub.example.com", "X-Forwarded-Proto": "https", "Origin": public}
    with httpx2.Client(base_url=site.url, headers=proxied, trust_env=False, timeout=120) as proxy:
        assert proxy.get("/login/", headers={"X-Forwarded-Proto": "http"}).headers["Location"] == f"{public}/login/"
        assert proxy.get("/login/", headers={"Host": "elsewhere.example.com"}).status_code == 400
        page = proxy.get(path)
        assert page.headers["Strict-Transport-Security"]
        token = re.search(r"csrftoken=(\w+)", page.headers["Set-Cookie"])[1]
        form = {"username": "first", "password1": "a long phrase", "password2": "a long phrase"}
        joined = proxy.post(path, data=form, headers={"Cookie": f"csrftoken={token}", "X-CSRFToken": token})
    assert joined.status_code == 302
    assert [("Secure" in cookie) for cookie in joined.headers.get_list("Set-Cookie")] == [True, True]
