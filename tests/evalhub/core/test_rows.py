import psycopg
import pytest
from django.db import DataError, connection, transaction
from django.forms import model_to_dict

from evalhub.core.rows import execute, select
from evalhub.traffic.models import Item
from tests.factories import make_item

pytestmark = pytest.mark.django_db

REPEATS = 12  # Enough for psycopg to prepare a statement, and for PostgreSQL to settle on one plan.


@pytest.mark.django_db(transaction=True)
def test_a_repeated_read_is_prepared_and_gives_what_the_orm_gives_even_after_a_column_is_added():
    item = make_item(query="100% '; --", contexts=["один", "two"], metadata={"deep": {"list": [1, None]}})
    expected = model_to_dict(Item.objects.get())
    for _ in range(REPEATS):
        assert list(map(model_to_dict, select(Item, "WHERE query = %s", item.query))) == [expected]
    assert execute("SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE %s", "%WHERE query = $1") == [(1,)]

    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as migrating:
        migrating.execute("ALTER TABLE traffic_item ADD COLUMN later text")
        try:
            assert list(map(model_to_dict, select(Item, "WHERE query = %s", item.query))) == [expected]
        finally:
            migrating.execute("ALTER TABLE traffic_item DROP COLUMN later")


def test_a_read_of_many_ids_is_planned_each_time():
    item = make_item()
    for _ in range(REPEATS):
        assert select(Item, "WHERE id = ANY (%s) AND 7 = 7", [item.pk] * 1000) == [item]
    assert not execute("SELECT FROM pg_prepared_statements WHERE statement LIKE %s", "%AND 7 = 7")


def test_statements_are_counted_and_fail_as_the_orms_do(django_assert_num_queries):
    with django_assert_num_queries(REPEATS) as logged:
        for _ in range(REPEATS):
            assert execute("SELECT %(n)s + %(n)s", n=2) == [(4,)]
    assert logged[-1]["sql"] == "SELECT 2 + 2"
    with pytest.raises(DataError), transaction.atomic():
        execute("SELECT 1 / %s", 0)
