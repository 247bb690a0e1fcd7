import pytest


@pytest.fixture
def page(browser):
    """A page without a network, on which no script may fail."""
    context, errors = browser.new_context(offline=True), []
    page = context.new_page()
    page.set_default_timeout(120_000)  # the 3D view is slow without a GPU
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors
