"""Statements as files. Each has one row per line, so its amounts add up to the statement's total."""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from billing.answers import Line, Statement
from gentian_console.errors import BadInput
from gentian_console.spreadsheets import to_csv

FORMATS = ("json", "csv", "focus")
_OF_STATEMENT = ("id", "status", "month", "tenant", "displayName", "currency")
_OF_LINE = ("kind", "description", "plan", "productSku", "from", "to", "seconds", "monthSeconds", "price", "amount")
_TRAIL = ("corrects", "event", "commit", "actor")
FOCUS_COLUMNS = [
    *("BilledCost", "BillingAccountId", "BillingAccountName", "BillingCurrency", "BillingPeriodEnd"),
    *("BillingPeriodStart", "ChargeCategory", "ChargeClass", "ChargeDescription", "ChargeFrequency"),
    *("ChargePeriodEnd", "ChargePeriodStart", "ContractedCost", "EffectiveCost", "InvoiceId", "InvoiceIssuerName"),
    *("ListCost", "PricingQuantity", "PricingUnit", "ProviderName", "PublisherName", "ServiceCategory"),
    *("ServiceName", "SkuId", "x_Commit", "x_MonthlyPrice", "x_Plan", "x_Seconds"),
]


def download(form: str, name: str, answer: Any, statements: Sequence[Statement]) -> HttpResponse:
    if form not in FORMATS:
        raise BadInput("format", f"must be one of {', '.join(FORMATS)}")
    pairs = [(statement, line) for statement in statements for line in statement["lines"]]
    if form == "json":
        content, file = json.dumps(answer, indent=2, ensure_ascii=False), f"{name}.json"
    elif form == "csv":
        # Without the byte order mark, Excel reads UTF-8 as a legacy code page.
        content, file = (
            "\ufeff" + to_csv([*_OF_STATEMENT, *_OF_LINE, *_TRAIL], (_row(*pair) for pair in pairs)),
            f"{name}.csv",
        )
    else:
        rows = (map(_focus_row(*pair).get, FOCUS_COLUMNS) for pair in pairs)
        content, file = to_csv(FOCUS_COLUMNS, rows), f"{name}-focus.csv"
    headers = {"Content-Disposition": content_disposition_header(True, file) or ""}
    return HttpResponse(content, "application/json" if form == "json" else "text/csv; charset=utf-8", headers=headers)


def _row(statement: Statement, line: Line) -> list[Any]:
    fields: dict[str, Any] = {**statement, **line}
    return [fields.get(column) for column in (*_OF_STATEMENT, *_OF_LINE, *_TRAIL)]


def _focus_row(statement: Statement, line: Line) -> dict[str, Any]:
    amount, adjustment = Decimal(line["amount"]), line["kind"] == "adjustment"
    months = None if adjustment else (Decimal(line["seconds"]) / line["monthSeconds"]).quantize(Decimal("1e-6"))
    return {
        **dict.fromkeys(("BilledCost", "ContractedCost", "EffectiveCost", "ListCost"), amount),
        **dict.fromkeys(("InvoiceIssuerName", "ProviderName", "PublisherName"), statement["issuer"]),
        "BillingAccountId": f"{statement['cluster']}/{statement['tenant']}",
        "BillingAccountName": statement["displayName"],
        "BillingCurrency": statement["currency"],
        "BillingPeriodStart": statement["from"],
        "BillingPeriodEnd": statement["to"],
        "ChargeCategory": "Purchase" if not adjustment else "Credit" if amount < 0 else "Adjustment",
        "ChargeClass": "Correction" if line["kind"] == "correction" else None,
        "ChargeDescription": line["description"],
        "ChargeFrequency": "One-Time" if adjustment else "Recurring",
        "ChargePeriodStart": line["from"],
        "ChargePeriodEnd": line["to"],
        "InvoiceId": statement["id"] if statement["status"] == "issued" else None,
        "PricingQuantity": months,
        "PricingUnit": None if adjustment else "Months",
        "ServiceCategory": "Compute",
        "ServiceName": "Kubernetes resource plans",
        "SkuId": line.get("productSku"),
        "x_Commit": line.get("commit"),
        "x_MonthlyPrice": line.get("price"),
        "x_Plan": line.get("plan"),
        "x_Seconds": line.get("seconds"),
    }
