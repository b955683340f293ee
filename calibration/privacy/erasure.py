"""Erase items, or all that is known of a tenant, from every table."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from django.apps import apps
from django.db import transaction
from django.db.models import Q, QuerySet

from calibration.failures.models import FailureReport
from calibration.models import Label
from calibration.privacy.quotations import erase_quotations
from evalhub.accounts.audit import audit
from evalhub.core.errors import UserError
from evalhub.traffic.models import Feedback, Item, Refusal, TraceStep
from judges.models import RubricVersion, Verdict
from judges.signals import verdicts_changed

BATCH = 500


@dataclass
class Erased:
    items: int = 0
    labels: int = 0
    versions_changed: set[str] = field(default_factory=set)
    versions_to_review: set[str] = field(default_factory=set)
    """Written by someone who had seen an erased item, so they may paraphrase it."""


def items_of(*, ids: Sequence[str] = (), tenant: str | None = None) -> QuerySet[Item]:
    """What an erasure would take. A name that EvalHub has never seen is refused, since it is probably a slip."""
    if tenant is not None:
        if not tenant or not (any(rows.exists() for rows in _rows_of(tenant)) or _refusals_naming(tenant).exists()):
            raise UserError(f"Nothing is stored for the tenant {tenant!r}. Nothing was erased.")
        return Item.objects.filter(tenant=tenant)
    items = Item.objects.filter(external_id__in=ids)
    for name in sorted(set(ids).difference(items.values_list("external_id", flat=True))):
        if not (Feedback.objects.filter(item_id=name).exists() or _refusals_naming(name).exists()):
            raise UserError(f"There is no item with the id {name!r}. Nothing was erased.")
    return items


def erase(
    *, ids: Sequence[str] = (), tenant: str | None = None, actor: str, advance: Callable[[int], object] = int
) -> Erased:
    """Each batch commits by itself, so the site keeps running, and an erasure that was cut short can be run again."""
    items, erased = items_of(ids=ids, tenant=tenant), Erased()
    audit(actor, "erased tenant" if tenant else "erased items", tenant or ", ".join(ids), {"items": items.count()})
    # Before the items, without which a second run would be refused.
    Feedback.objects.filter(item_id__in=ids).delete()
    for name in [tenant] if tenant else ids:
        _refusals_naming(name).delete()
    oldest_first = items.order_by("timestamp")  # An index holds a tenant's items in this order.
    while batch := list(oldest_first[:BATCH]):
        _erase_batch(batch, erased)
        advance(len(batch))
    if tenant:
        for rows in _rows_of(tenant):
            rows.delete()
    FailureReport.objects.all().delete()  # Themes are named with words from the items. A visit makes them anew.
    return erased


@transaction.atomic
def _erase_batch(items: list[Item], erased: Erased) -> None:
    ids = [item.pk for item in items]
    erased.versions_changed |= erase_quotations(items)
    learnt = RubricVersion.objects.filter(trained_on__overlap=ids).exclude(kind=RubricVersion.Kind.SCORE_MAP)
    erased.versions_to_review.update(map(str, learnt.select_related("rubric").only("name", "rubric__name")))
    judged = defaultdict(list)
    for version_id, item_id in Verdict.objects.filter(item__in=ids).values_list("version", "item"):
        judged[version_id].append(item_id)
    for version in RubricVersion.objects.filter(pk__in=judged).defer("trained_on"):
        verdicts_changed.send(Verdict, version=version, item_ids=judged[version.pk])  # So that means are redone.
    TraceStep.objects.filter(trace__in=TraceStep.objects.filter(item_pk__in=ids).values("trace")).delete()
    _, counts = Item.objects.filter(pk__in=ids).only("external_id").delete()
    erased.items += counts.get(Item._meta.label, 0)
    erased.labels += counts.get(Label._meta.label, 0)


def _rows_of(tenant: str) -> list[QuerySet]:
    """Every table with a `tenant` column, so that a new rollup is covered without anyone remembering it."""
    tables = [table for table in apps.get_models() if any(each.name == "tenant" for each in table._meta.fields)]
    return [table._default_manager.filter(tenant=tenant) for table in tables]


def _refusals_naming(name: str) -> QuerySet[Refusal]:
    """A refused message is kept as it was sent, so the name may be a JSON string in either spelling."""
    spellings = {json.dumps(name), json.dumps(name, ensure_ascii=False), repr(name)}
    mentions = [Q(**{f"{column}__contains": text}) for column in ("message", "cause") for text in spellings]
    return Refusal.objects.filter(Q(*mentions, _connector=Q.OR))
