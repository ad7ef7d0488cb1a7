"""Debian's Firefox, which Playwright can't drive: the page runs a script and prints its answer."""

import json
import shutil
import subprocess

import pytest

_PREFERENCES = """
user_pref("browser.dom.window.dump.enabled", true);
user_pref("network.manage-offline-status", false);
user_pref("network.dns.disabled", true);
"""


def evaluate(html, function, folder, width):
    """Return what a JavaScript function gives once ``html`` has loaded, or skip the test."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox")
    profile, page = folder / "profile", folder / "firefox.html"
    profile.mkdir(exist_ok=True)
    (profile / "user.js").write_text(_PREFERENCES)
    script = f"<script>dump(`\\nanswer ${{JSON.stringify(({function})())}}\\n`)</script>"
    page.write_text(html + script, encoding="utf-8")
    options = ["--headless", "--profile", profile, f"--window-size={width},900"]
    command = [program, *options, "--screenshot", folder / "firefox.png", page.as_uri()]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True)
    return json.loads(printed.stdout.split("\nanswer ")[1].splitlines()[0])
