"""What a person should know about a change that fits. None of it stops the change."""

from collections.abc import Iterator

from gentian_console.kube.quantity import ZERO, spell
from gentian_console.names import listed
from gentian_console.web import words
from plans import fit
from plans.fit import Use
from plans.plan import Plan
from plans.quotas import limits_compute
from tenants.capacity import advice, outlook
from tenants.cluster.snapshot import Sighting
from tenants.cluster.survey import Survey
from tenants.models import Tenant


def warnings_for(seen: Sighting, use: Use, plan: Plan) -> list[str]:
    found = [*_of_survey(seen.survey, use, plan)] if seen.survey else []
    return [*found, *_of_other_quotas(seen, plan), *_of_history(seen, use, plan), *_of_pool(seen, plan)]


def _of_survey(survey: Survey, use: Use, plan: Plan) -> Iterator[str]:
    limit = survey.defaults.get("limits.memory")
    if survey.unlimited and limit and limits_compute(plan.ceiling) and "limits.memory" not in survey.present_defaults:
        yield (
            f"{listed(sorted(survey.unlimited), 5)} would gain a memory limit of {spell('memory', limit)} at the next "
            "restart, and be killed above it."
        )
    for key, (surge, workload) in sorted(survey.surges.items()):
        used = use.amounts.get(key, ZERO)
        if key in plan.ceiling and used <= plan.ceiling[key] < used + surge:
            needs, allowed = (words.amount(each, key) for each in (used + surge, plan.ceiling[key]))
            yield f"{key}: a rollout of {workload} needs {needs} and the plan allows {allowed}, so it may stall."


def _of_other_quotas(seen: Sighting, plan: Plan) -> Iterator[str]:
    for quota in seen.other_quotas:
        tighter = [f"{k} {spell(k, v)}" for k, v in sorted(quota.enforced.items()) if v < plan.ceiling.get(k, ZERO)]
        if tighter:
            scope = ", for the pods in its scope" if quota.scoped else ""
            yield f"The quota {quota.name} is tighter than the plan{scope}: {', '.join(tighter)}."


def _of_history(seen: Sighting, use: Use, plan: Plan) -> Iterator[str]:
    row = Tenant.objects.named().filter(name=seen.tenant.name).first()
    peaks = fit.shortfalls(Use(advice.peak_of(row)), plan.ceiling) if row else []
    if past := [each for each in peaks if use.amounts.get(each.key, ZERO) <= each.allowed]:
        yield f"The peak of the last {advice.DAYS} days would not have fitted. {fit.in_words(past)}"


def _of_pool(seen: Sighting, plan: Plan) -> Iterator[str]:
    for budget in outlook.budgets_after(seen.tenant.name, plan.ceiling):
        if budget.sold > budget.budget:
            sold, held = spell(budget.key, budget.sold), spell(budget.key, budget.budget)
            harm = "A shortage of CPU only slows." if budget.key.endswith("cpu") else "A shortage of memory kills pods."
            yield f"The pool cannot hold what is then sold. {budget.key}: sold {sold}, budget {held}. {harm}"
