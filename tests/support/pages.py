"""Reading an HTML page of ours: as text, and in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

_PROBE = """<script>onload = () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const shown = () => all("img.labels").filter(image => image.offsetWidth).length;
  const facts = {
    pictures: all("figure img:first-child").filter(image => image.naturalWidth).length,
    addresses: all("[src], link").map(node => (node.src || node.href).slice(0, 5)),
    classes: all("#classes th").map(node => node.textContent),
    intruders: all("marquee").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    labels: [shown(), (all("#labels")[0].click(), shown())],
  };
  document.body.textContent = encodeURIComponent(JSON.stringify(facts));
}</script>"""


def text_of(page, name):
    found = re.search(rf'<(\w+)[^>]* id="{name}"[^>]*>(.*?)</\1>', page, re.S)
    return html.unescape(re.sub(r"<[^>]+>", " ", found[2]))


def browse(page, folder):
    """The facts that `_PROBE` finds."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    assert "default-src 'none'" in page
    # The page's own policy forbids all scripts, so this copy allows the probe.
    probed = page.replace("default-src 'none'", "default-src 'none'; script-src 'unsafe-inline'")
    (folder / "probed.html").write_text(probed + _PROBE, "utf-8")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=600,900 --dump-dom"
    ).split() + ["--no-sandbox"] * (os.geteuid() == 0)
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]  # It can reach no host.
    command = [chromium, *flags, f"--user-data-dir={folder}/profile", folder / "probed.html"]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(unquote(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
