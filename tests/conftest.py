"""Fixtures for every test."""

import os
import shutil
from dataclasses import dataclass

import pytest
from browser import faults_of
from hypothesis import settings

from labelproof.cli.app import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    os.environ["LABELPROOF_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def page_faults():
    """Open a report in Chromium, wide and narrow, and list what is wrong with it."""
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield lambda path: faults_of(browser, path)
        browser.close()


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def refusal(self):
        """The one message of a command that refused its input."""
        assert self.status == 2, self.err
        assert self.err.count("Error: ") == 1
        return self.err.partition("Error: ")[2]


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return Finished(stop.value.code, *capsys.readouterr())

    return run
