import chromium
import pytest


@pytest.fixture(scope="session")
def browser():
    with chromium.launch() as browser:
        yield browser
