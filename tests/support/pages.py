"""What a user does on the grading pages."""


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save(page, folder):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def load(page, content):
    """Load a file of these bytes, and return what the page says of it."""
    page.evaluate("tell()")
    page.set_input_files("#load", {"name": "given.csv", "mimeType": "text/csv", "buffer": content})
    page.wait_for_selector("#message")
    return page.inner_text("#message")


def answer_dialog(page, accept, action):
    """Do something that asks a question, answer that, and return it."""
    asked = []

    def answer(dialog):
        asked.append(dialog.message)
        dialog.accept() if accept else dialog.dismiss()

    page.once("dialog", answer)
    action()
    (question,) = asked
    return question
