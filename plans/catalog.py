"""The plans on sale, and how a ceiling is matched to one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from gentian_console.errors import NotFound, Refusal
from gentian_console.kube.quantity import Amounts
from plans.plan import Plan


class Catalog:
    def __init__(self, plans: Iterable[Plan] = (), problems: Mapping[str, str] | None = None) -> None:
        self._plans = {plan.name: plan for plan in sorted(plans, key=lambda plan: (plan.tier, plan.name))}
        self.problems = dict(problems or {})  # plans that cannot be read, with the cause

    def __iter__(self) -> Iterator[Plan]:
        return iter(self._plans.values())

    def __bool__(self) -> bool:
        return bool(self._plans or self.problems)

    def get(self, name: str) -> Plan | None:
        return self._plans.get(name)

    def find(self, name: str) -> Plan:
        if name in self.problems:
            raise Refusal(f"The plan {name} cannot be read. {self.problems[name]}", code="unreadable")
        if name not in self._plans:
            raise NotFound(f"No plan is named {name[:80]!r}. The catalog has: {', '.join(self._plans) or 'none'}.")
        return self._plans[name]

    @property
    def default(self) -> Plan | None:
        return next((plan for plan in self if plan.default), None)

    def matched(self, ceiling: Amounts, recorded: str = "") -> Plan | None:
        """The plan whose quotas equal the ceiling. Among equals: the recorded one, then the lowest tier."""
        if (plan := self.get(recorded)) and plan.ceiling == ceiling:
            return plan
        return next((plan for plan in self if plan.ceiling == ceiling), None)

    def billed(self, ceiling: Amounts, recorded: str) -> str:
        return recorded or (plan.name if (plan := self.matched(ceiling)) else "")

    def differs(self, ceiling: Amounts, recorded: str) -> bool:
        """Whether the ceiling has left the recorded plan. Of an unlisted plan that cannot be known."""
        plan = self.get(recorded)
        return plan is not None and plan.ceiling != ceiling

    def check(self) -> None:
        for tier, count in Counter(plan.tier for plan in self).items():
            if count > 1:
                names = " and ".join(plan.name for plan in self if plan.tier == tier)
                raise Refusal(f"{names} would share tier {tier}. Each plan needs its own.", code="tier")
        defaults = [plan for plan in self if plan.default]
        if len(defaults) != 1:
            raise Refusal(f"Exactly one plan must be the default, and {len(defaults)} are.", code="default")
        if defaults[0].retired:
            raise Refusal(f"{defaults[0].name} is the default plan, so it cannot be retired.", code="default")
