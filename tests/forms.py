from lxml import html


def as_shown(response, **changes):
    """What a browser would send for the page's main form, with these fields changed."""
    form = max(html.fromstring(response.text).xpath("//main//form"), key=lambda form: len(form.inputs))
    sent = {}
    for name, value in form.form_values():
        # A browser drops the line break that follows <textarea>.
        sent.setdefault(name, []).append(value.removeprefix("\n"))
    return sent | changes
