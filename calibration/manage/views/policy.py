import inspect

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from evalhub.core.access import SignedInRequest, allow
from evalhub.core.forms import errors_on, posted
from evalhub.core.policy import policy_sections
from evalhub.core.schema_forms import SchemaForm


@allow("admin")
def policy(request: SignedInRequest, section: str = "") -> HttpResponse:
    sections = dict(sorted(policy_sections().items()))
    section = section or next(iter(sections))
    if section not in sections:
        raise Http404
    current = sections[section].load()
    form = SchemaForm(sections[section], posted(request), current.model_dump(mode="json"))
    if form.is_valid():
        with errors_on(form):
            changed = current.changed(form.cleaned_data).save(actor=request.user.username)
            messages.success(request, "Saved. It applies from now on." if changed else "Nothing had changed.")
            return redirect("policy", section)
    context = {"sections": list(sections), "section": section, "about": inspect.getdoc(sections[section]), "form": form}
    return render(request, "manage/policy.html", context)
