from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest

Row = TypeVar("Row", bound=Model)

PAGE_SIZE = 50


def newest_first(rows: QuerySet[Row], request: HttpRequest, size: int = PAGE_SIZE) -> tuple[list[Row], int | None]:
    """The page that `?after=` asks for, and the `next_cursor` of components/pager.html."""
    after = request.GET.get("after", "")
    if after.isdecimal() and len(after) < 20:
        rows = rows.filter(pk__lt=int(after))
    page = list(rows.order_by("-pk")[: size + 1])
    return page[:size], page[size - 1].pk if len(page) > size else None
