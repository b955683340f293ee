"""Keyset paging, newest first: put `@paginate(NewestFirst)` under a route that returns a queryset."""

from typing import Any

from django.db.models import QuerySet
from ninja import Field, Schema
from ninja.pagination import PaginationBase


class NewestFirst(PaginationBase):
    class Input(Schema):
        limit: int = Field(100, ge=1, le=1000)
        after: int | None = Field(None, ge=0, lt=2**63, description="The `next` of the page before.")

    class Output(Schema):
        items: list[Any]
        next: int | None = Field(description="Null on the last page.")

    def paginate_queryset(self, queryset: QuerySet[Any], pagination: Any, *args: Any, **params: Any) -> dict[str, Any]:
        rows = queryset if pagination.after is None else queryset.filter(pk__lt=pagination.after)
        page = list(rows.order_by("-pk")[: pagination.limit + 1])
        more = len(page) > pagination.limit
        return {"items": page[: pagination.limit], "next": page[-2].pk if more else None}
