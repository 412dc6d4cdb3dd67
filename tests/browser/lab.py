"""A JupyterLab of the tests' own, on loopback, and a notebook in it as a student uses one."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

ROOT = Path(__file__).parents[2]
SCREENSHOTS = ROOT / "build/screenshots"
OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--expose-app-in-browser",
    "--LabApp.extension_manager=readonly",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]
KERNEL = "jupyterapp.shell.currentWidget.sessionContext"


class Lab:
    """A running server. It keeps its notebooks, settings and log in ``folder``."""

    def __init__(self, folder, url, token):
        self.folder, self.url, self.token = folder, url, token

    def configure(self, plugin, **settings):
        path = self.folder / f"config/lab/user-settings/{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))

    def run(self, page, source):
        """Open a new notebook of one cell, and run it."""
        path = self.folder / f"{secrets.token_hex(4)}.ipynb"
        kernel = {"name": "python3", "display_name": "Python 3"}
        cells = [new_code_cell(f"from svmqp import plot\n{source}")]
        nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
        notebook = self.open(page, path)
        notebook.run()
        return notebook

    def open(self, page, path):
        workspace = secrets.token_hex(4)  # so that no earlier notebook is restored
        page.goto(f"{self.url}lab/workspaces/{workspace}/tree/{path.name}?token={self.token}")
        page.wait_for_selector(".jp-Notebook .jp-Cell")
        page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        notebook = Notebook(page, path)
        notebook.wait()
        return notebook


@contextmanager
def started(folder):
    token = secrets.token_hex()
    own = {f"JUPYTER_{kind.upper()}_DIR": folder / kind for kind in ("config", "data", "runtime")}
    own |= {"IPYTHONDIR": folder / "ipython", "JUPYTER_TOKEN": token, "PYTHONPATH": ROOT}
    command, log = [sys.executable, "-m", "jupyterlab", *OPTIONS], folder / "server.log"
    with log.open("w") as out:
        server = subprocess.Popen(command, cwd=folder, env=os.environ | own, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 120
        while not any(folder.glob("runtime/jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        (record,) = folder.glob("runtime/jpserver-*.json")
        lab = Lab(folder, json.loads(record.read_text())["url"], token)
        lab.configure("@jupyterlab/apputils-extension/notification", fetchNews="false")
        yield lab
    finally:
        server.terminate()
        server.wait()


class Notebook:
    """An open notebook whose one cell shows an explorer."""

    def __init__(self, page, path):
        self.page, self.path = page, path
        self.output = page.locator(".jp-Notebook .jp-OutputArea")

    def wait(self):
        """Wait until the kernel has answered all that the page has sent, and all that follows."""
        self.page.wait_for_function(f"{KERNEL}?.session?.kernel?.connectionStatus == 'connected'")
        for _ in range(3):
            self.page.evaluate(f"{KERNEL}.session.kernel.requestKernelInfo().then(() => null)")
            self.page.wait_for_timeout(200)
            self.page.wait_for_function(f"{KERNEL}.session.kernel.status == 'idle'")

    def command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)

    def run(self):
        self.command("notebook:run-all-cells")
        self.output.get_by_role("slider").first.wait_for()
        self.wait()

    def save_and_shut_down(self):
        self.command("docmanager:save")
        self.page.evaluate(f"{KERNEL}.shutdown()")

    def slider(self, caption):
        label = self.page.get_by_text(caption, exact=True)
        return self.output.locator(".widget-slider").filter(has=label)

    def number(self, caption):
        """The box beside a slider."""
        return self.slider(caption).locator("xpath=..").get_by_role("textbox")

    def type(self, caption, text):
        self.number(caption).fill(text)
        self.number(caption).press("Enter")

    def press(self, caption, key):
        self.slider(caption).get_by_role("slider").press(key)

    def drag(self, caption, share):
        """Drag a slider's handle to this share of its length, and return the length in pixels."""
        track = self.slider(caption).locator(".noUi-base").bounding_box()
        self.slider(caption).get_by_role("slider").hover()
        self.page.mouse.down()
        self.page.mouse.move(track["x"] + share * track["width"], track["y"], steps=5)
        self.page.mouse.up()
        return track["width"]

    def says(self, *texts):
        """Wait until each of ``texts`` is to be seen."""
        for text in texts:
            self.output.get_by_text(text).filter(visible=True).first.wait_for()

    @property
    def text(self):
        return self.output.inner_text()

    def picture(self):
        """The address of the one picture to be seen."""
        (picture,) = self.output.locator("img:visible").all()
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        return picture.get_attribute("src")
