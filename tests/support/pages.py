"""Reading an HTML page of ours: as text, and in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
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


def _chromium(folder):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=600,900"
    ).split() + ["--no-sandbox"] * (os.geteuid() == 0)
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]  # It can reach no host.
    return [chromium, *flags, f"--user-data-dir={folder}/profile"]


def browse(page, folder):
    """The facts that `_PROBE` finds."""
    assert "default-src 'none'" in page
    # The page's own policy forbids other scripts, so this copy allows the probe.
    probed = page.replace("default-src 'none'", "default-src 'none'; script-src 'unsafe-inline'")
    (folder / "probed.html").write_text(probed + _PROBE, "utf-8")
    command = [*_chromium(folder), "--dump-dom", folder / "probed.html"]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(unquote(re.search(r"<body>(.*)</body>", dom, re.S)[1]))


@contextmanager
def opened(path, folder):
    """The page as it is, in a browser. Gives a function that runs a script there.

    With `until`, that waits for an event too. Downloads go to `folder`.
    """
    # The DevTools protocol, on the two descriptors that Chromium expects.
    piped = ["sh", "-c", 'exec "$@" --remote-debugging-pipe 3<&0 4>&1 >/dev/null', "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*piped, *_chromium(folder)], **pipes) as browser:

        def call(method, session=None, until=None, **params):
            message = {"id": 1, "method": method, "params": params}
            browser.stdin.write(json.dumps(message | (session or {})).encode() + b"\0")
            browser.stdin.flush()
            result = None
            while result is None or until:
                reply = b"".join(iter(lambda: browser.stdout.read(1) or b"\0", b"\0")).decode()
                until = None if until and until in reply else until
                result = json.loads(reply)["result"] if '{"id":1,' in reply else result
            return result

        try:
            saving = {"behavior": "allow", "downloadPath": str(folder), "eventsEnabled": True}
            call("Browser.setDownloadBehavior", **saving)
            target = call("Target.createTarget", url="about:blank")
            session = call("Target.attachToTarget", **target, flatten=True)
            call("Page.enable", session)
            call("Page.navigate", session, "Page.loadEventFired", url=path.as_uri())
            yield lambda script, until=None: call(
                "Runtime.evaluate", session, until, expression=script, userGesture=True
            )["result"].get("value")
        finally:
            browser.stdin.close()  # It ends with its pipe.
