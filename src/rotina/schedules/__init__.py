"""Text to rule, rule to instants, rule to words. Pure: the time is always passed in."""

from rotina.schedules.occurrences import Span, is_more_often_than_hourly, next_after, shortest_gap, span, upcoming
from rotina.schedules.text import as_text, parse, parse_end, parse_instant

__all__ = [
    "Span",
    "as_text",
    "is_more_often_than_hourly",
    "next_after",
    "parse",
    "parse_end",
    "parse_instant",
    "shortest_gap",
    "span",
    "upcoming",
]
