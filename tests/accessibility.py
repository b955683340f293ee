"""axe-core, for any test that has a Playwright page."""

from axe_playwright_python.sync_playwright import Axe


def serious_violations(page):
    """One line for each element of the page that breaks a rule of serious or critical impact."""
    return [
        f"{violation['id']}: {violation['help']}: {node['html'][:200]}"
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in {"serious", "critical"}
        for node in violation["nodes"]
    ]
