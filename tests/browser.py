import shutil

EXECUTABLE = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


def launch_chromium(playwright):
    """The one on the PATH, so that Playwright need not download its own."""
    return playwright.chromium.launch(executable_path=EXECUTABLE, args=FLAGS)
