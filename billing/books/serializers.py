"""Turns a draft into a statement's JSON. An issued statement is stored as that, and never serialized again."""

from typing import Any

from django.conf import settings

from billing.answers import Hold, Line, PayerAnswer, Statement
from billing.arithmetic.charges import Charge
from billing.arithmetic.drafts import CorrectionLine, ForeignAmount, PeriodOnHold, PlanLine, StatementDraft
from billing.arithmetic.reductions import Reduction, as_percent
from billing.arithmetic.tenant_books import AdjustmentLine, Payer, Terms
from gentian_console.base import metering, readable
from gentian_console.base.documents import omit_empty
from gentian_console.base.formatting import duration, resource_name
from gentian_console.base.quantity import format_quantity
from gentian_console.base.times import Window, rfc3339
from plans.catalog.metered import MeteredKey
from plans.pricing import rates
from plans.pricing.money import format_amount, in_words

_KINDS = ("plan", "add-on", "usage", "outage", "discount", "correction", "adjustment")


def serialize(draft: StatementDraft) -> Statement:
    terms = draft.terms
    lines = [_plan_line(line, terms) for line in draft.plan_lines]
    lines += [_reduction(line, terms) for line in draft.reductions]
    lines += [_correction(line) for line in draft.corrections]
    lines += [_adjustment(line, terms.window) for line in draft.adjustments]
    waived = [_hold(hold, terms) for hold in draft.holds if hold.waiver]
    if draft.shares:
        lines = sorted([*(line for share in draft.shares for line in share.body["lines"]), *lines], key=_place)
        waived = [*(hold for share in draft.shares for hold in share.body["waived"]), *waived]
    statement: Statement = {
        "id": f"{terms.cluster}-{terms.month}-{draft.tenant}",
        "cluster": terms.cluster,
        "tenant": draft.tenant,
        "displayName": draft.display_name,
        "issuer": settings.GENTIAN_BILLING_ISSUER,
        "month": terms.month,
        "from": rfc3339(terms.window.start),
        "to": rfc3339(terms.window.end),
        "timeZone": terms.time_zone,
        "currency": terms.currency,
        "status": "held" if draft.is_on_hold else "draft",
        "lines": lines,
        "holds": [_hold(hold, terms) for hold in draft.holds if not hold.waiver],
        "waived": waived,
        "total": format_amount(draft.total, terms.currency),
    }
    parts: list[Line | Hold] = [*lines, *statement["holds"], *statement["waived"]]
    names = sorted({part["billingAccount"] for part in parts if "billingAccount" in part})
    statement |= omit_empty(billingAccounts={name: _payer(terms.payers[name]) for name in names})
    if draft.deferred:
        statement["deferred"] = format_amount(sum(line.amount for line in draft.deferred), terms.currency)
    return statement


def _place(line: Line) -> tuple[int, str, str]:
    return _KINDS.index(line["kind"]), line.get("addOn", ""), line["from"]


def books_of(draft: StatementDraft) -> dict[str, object]:
    """What is stored beside the body, for later corrections."""
    left_out = [[int(start.timestamp()), int(end.timestamp()), what] for start, end, what in draft.left_out]
    return {"charged": draft.sku_totals, "left_out": left_out}


def _payer(payer: Payer) -> PayerAnswer:
    answer = PayerAnswer(displayName=payer.display_name)
    answer |= omit_empty(costCenter=payer.cost_center, reference=payer.reference)
    return answer


def _plan_line(line: PlanLine, terms: Terms) -> Line:
    interval, rate = line.charge.stretch, rates.as_rate(line.charge.price or 0)
    answer: Line = {
        "kind": "add-on" if interval.add_on else "plan",
        "description": f"{interval.pieces} × {line.title}" if interval.add_on else line.title,
        "productSku": interval.sku,
        "from": rfc3339(interval.start),
        "to": rfc3339(interval.end),
        "seconds": interval.seconds,
        "monthSeconds": terms.window.seconds,
        "price": format_amount(rate.amount, terms.currency, rate.more_decimals),
        "amount": format_amount(line.charge.amount, terms.currency),
    }
    answer |= {"addOn": interval.add_on, "count": interval.pieces} if interval.add_on else {"plan": interval.plan}
    answer |= omit_empty(event=interval.event, commit=line.cause.commit, actor=line.cause.actor)
    answer |= omit_empty(drifted=interval.drifted, estimated=interval.estimated, billingAccount=line.account)
    if interval.usage:
        answer |= _usage(line.charge, interval.usage.metered, rates.period_seconds(rate, terms.window.seconds))
    return answer


def _usage(charge: Charge, metered: MeteredKey, period_seconds: int) -> Any:
    """The fields in which a line of the kind `usage` differs."""
    sku, node_label = rates.split(charge.stretch.sku)
    words = [resource_name(sku if metering.is_storage(sku) else metered.key)]
    words += [f" on {node_label} nodes"] if node_label else []
    words += [f" above {readable.quantity(metered.included, metered.key)}"] if metered.included_steps else []
    if charge.unproven_seconds:
        words.append(f", at least: for {duration(charge.unproven_seconds)} the meter counted only what is proven")
    fields = {"kind": "usage", "description": "".join(words).replace(readable.SPACE, " ")}
    included = metered.included_steps and format_quantity(metered.key, metered.included)
    fields |= omit_empty(included=included, atLeast=bool(charge.unproven_seconds))
    return fields | _metered(charge.stretch.sku, metered.key, charge.steps, period_seconds)


def _sku_fields(listed: str) -> Any:
    sku, node_label = rates.split(listed)
    return omit_empty(productSku=sku, nodeLabel=node_label)


def _metered(listed: str, key: str, steps: int, period_seconds: int) -> Any:
    return _sku_fields(listed) | omit_empty(
        resource=key,
        quantity=metering.in_units(key, steps, seconds=period_seconds),
        unit=f"{metering.unit_of(key).name}-{'hours' if period_seconds == rates.HOUR_SECONDS else 'months'}",
        unitSeconds=metering.in_units(key, steps),
    )


def _reduction(line: Reduction, terms: Terms) -> Line:
    month, outage, percent = terms.window, line.outage, as_percent(line.discount)
    answer: Line = {
        "kind": line.kind,
        "description": f"Credit for an outage: {outage.reason}" if outage else f"Discount of {percent}%",
        "from": rfc3339(max(outage.start, month.start) if outage else month.start),
        "to": rfc3339(min(outage.end, month.end) if outage else month.end),
        "amount": format_amount(line.amount, terms.currency),
    }
    answer |= omit_empty(percent=percent, billingAccount=line.account) | _sku_fields(line.sku)
    return answer


def _corrected_reduction(line: CorrectionLine) -> Line:
    difference = line.difference
    due = format_amount(-line.billed_before - difference.amount, line.currency)
    given = format_amount(-line.billed_before, line.currency)
    answer: Line = {
        "kind": "correction",
        "description": f"Correction for {difference.month}: {line.title} is {due}, and {given} was given",
        "corrects": difference.month,
        "from": rfc3339(line.window.start),
        "to": rfc3339(line.window.end),
        "amount": format_amount(difference.amount, line.currency),
    }
    answer |= omit_empty(correctsKind=difference.reduction, billingAccount=difference.account)
    answer |= _sku_fields(difference.sku)
    return answer


def _correction(line: CorrectionLine) -> Line:
    difference = line.difference
    if difference.reduction:
        return _corrected_reduction(line)
    due = format_amount(line.billed_before + difference.amount, line.currency)
    billed = format_amount(line.billed_before, line.currency)
    answer: Line = {
        "kind": "correction",
        "description": f"Correction for {difference.month}: {due} was due, and {billed} was billed",
        "corrects": difference.month,
        "productSku": difference.sku,
        "from": rfc3339(line.window.start),
        "to": rfc3339(line.window.end),
        "seconds": difference.seconds,
        "monthSeconds": line.window.seconds,
        "amount": format_amount(difference.amount, line.currency),
    }
    answer |= omit_empty(billingAccount=difference.account)
    if difference.key:
        answer["seconds"] = 0
        answer |= _metered(difference.sku, difference.key, difference.seconds, line.window.seconds)
    return answer


def _adjustment(line: AdjustmentLine, month: Window) -> Line:
    answer: Line = {
        "kind": "adjustment",
        "description": line.reason,
        "actor": line.by,
        "from": rfc3339(month.start),
        "to": rfc3339(month.end),
        "amount": format_amount(line.amount, line.currency),
    }
    answer |= omit_empty(billingAccount=line.account)
    return answer


def _hold(part: PeriodOnHold | ForeignAmount, terms: Terms) -> Hold:
    hold = _period_on_hold(part) if isinstance(part, PeriodOnHold) else _foreign_amount(part, terms)
    if part.waiver:
        hold |= {"waivedBy": part.waiver.by, "waivedFor": part.waiver.reason}
    return hold


def _foreign_amount(foreign: ForeignAmount, terms: Terms) -> Hold:
    line = foreign.line
    figure = f"{foreign.subject} is {in_words(line.amount, line.currency)}."
    hold: Hold = {
        "reason": "currency",
        "message": f"{figure} This month is billed in {terms.currency}, so only a new adjustment can settle it.",
        "from": rfc3339(terms.window.start),
        "to": rfc3339(terms.window.end),
        "seconds": 0,
        "amount": format_amount(line.amount, line.currency),
        "currency": line.currency,
    }
    hold |= omit_empty(billingAccount=line.account)
    return hold


def _period_on_hold(period: PeriodOnHold) -> Hold:
    interval = period.charge.stretch
    hold: Hold = {
        "reason": period.charge.hold,
        "message": period.message,
        "from": rfc3339(interval.start),
        "to": rfc3339(interval.end),
        "seconds": interval.seconds,
    }
    hold |= omit_empty(productSku=rates.split(interval.sku)[0], billingAccount=period.account)
    return hold
