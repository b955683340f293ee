"""Calendar days in the installation's time zone, which every daily figure uses."""

from datetime import date, datetime, time, timedelta

from django.utils import timezone


def day_start(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_default_timezone())


def day_end(day: date) -> datetime:
    return day_start(day + timedelta(days=1))


def week_of(moment: datetime) -> date:
    """The Monday of its week, in the site's time zone."""
    day = timezone.localdate(moment)
    return day - timedelta(days=day.weekday())


def days_between(first: date, last: date) -> list[date]:
    """Both ends included."""
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]


def latest_days(count: int, latest: date | None) -> list[date]:
    """The last so many days or, where the data ends before them, those that end with it: an old log can be read too."""
    today, reach = timezone.localdate(), timedelta(days=count - 1)
    last = latest if latest and latest < today - reach else today
    return days_between(last - reach, last)
