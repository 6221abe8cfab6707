from collections.abc import Mapping

from django import template

from plans import money
from plans.plan import Plan

register = template.Library()
register.filter("money", money.for_people)


@register.filter
def price_in(plan: Plan | None, prices: Mapping[str, str]) -> str:
    return money.for_people(prices[plan.sku]) if plan and plan.sku in prices else ""
