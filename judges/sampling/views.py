from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from evalhub.core.access import SignedInRequest, allow
from evalhub.core.forms import errors_on, posted
from judges.models import Rubric
from judges.rubrics.selectors import chosen_rubric
from judges.rubrics.versions import live_judges
from judges.sampling.forms import PlanForm
from judges.sampling.heatmap import heat_map
from judges.sampling.models import BudgetDay
from judges.sampling.planner import Planner
from judges.sampling.policy import SamplingPolicy
from judges.sampling.watch import backlog

CELLS_LISTED = 200


@allow("viewer")
def sampling(request: SignedInRequest) -> HttpResponse:
    rubric, policy = chosen_rubric(request), SamplingPolicy.load()
    context: dict[str, object] = {
        "rubric": rubric,
        "rubrics": Rubric.objects.all(),
        "map": heat_map(rubric, request.user.tenants) if rubric else None,
        "has_judges": rubric and live_judges(rubric.active),
        "show": "coverage" if request.GET.get("show") == "coverage" else "scores",
        "policy": policy,
        "zone": timezone.get_current_timezone_name(),
    }
    if not request.user.tenants:
        today = BudgetDay.today()
        context |= {"plan": Planner().plan(policy), "today": today, "backlog": backlog()}
    return render(request, "sampling/sampling.html", context)


@allow("admin")
def planner(request: SignedInRequest) -> HttpResponse:
    saved = proposed = SamplingPolicy.load()
    form = PlanForm(posted(request), initial=saved.model_dump())
    if form.is_valid():
        with errors_on(form):
            proposed = saved.changed(form.cleaned_data)
            if "save" in request.POST:
                proposed.save(actor=str(request.user))
                messages.success(request, "The plan is saved, and applies to answers that are drawn from now on.")
                return redirect("sampling")
    planner = Planner()
    plan = planner.plan(proposed)
    context = {
        "form": form,
        "plan": plan,
        "before": planner.plan(saved) if proposed != saved else None,
        "has_judges": planner.has_judges,
        "cells": sorted(plan.cells, key=lambda cell: (-cell.calls, -cell.volume))[:CELLS_LISTED],
        "several_rubrics": len({cell.rubric for cell in plan.cells}) > 1,
    }
    return render(request, "sampling/planner.html", context)
