"""kubectl gentian capacity and size, and kubectl gentian resources workloads and advice"""

from typing import Annotated, Any

import typer

from gentian_console.cli import tables
from gentian_console.cli.client import Client, Failure, read_file
from gentian_console.cli.output import Format, Output, Tenant, print_table, show
from gentian_console.cli.resources import path_of

_TERMS = ("allocatable", "overhead", "failureReserve", "surgeReserve", "budget", "fairQuota", "sold", "expected")


def workloads(tenant: Tenant, output: Output = Format.TABLE) -> None:
    """What cannot start and why, and what takes up the quota."""
    answer = Client().get(f"{path_of(tenant)}/workloads")
    rows = [[each["name"], *tables.amounts(each["used"])] for each in answer["consumers"]]
    blocked = [
        f"{each['workload']} cannot start ({each['cause']}): {each['remedy']} [{each['message']}]"
        for each in answer["blocked"]
    ]
    show(
        output,
        answer,
        (["workload", *tables.QUOTA_COLUMNS], rows),
        *(blocked or [answer.get("unknown", "Nothing is blocked.")]),
    )


def advice(tenant: Tenant, output: Output = Format.TABLE) -> None:
    """The plan that a tenant's last 30 days call for."""
    answer = Client().get(f"{path_of(tenant)}/advice")
    notes = [answer["message"], *(note["message"] for note in answer["notes"])]
    show(output, answer, (["resource", "peak"], answer["peak"].items()), *notes)


def capacity(
    k: Annotated[int, typer.Option("-k", "--k", min=0, help="Tenants full together. By default, all.")] = 0,
    output: Output = Format.TABLE,
) -> None:
    """The pool's budget, and how many more of each plan it holds."""
    client = Client()
    answer = client.get(f"{client.cluster}/capacity", k=k)
    rows = [[term, answer["cpu"][term], answer["memory"][term]] for term in _TERMS]
    basis = f"{answer['nodes']} nodes, with {answer['k']} of {answer['tenants']} tenants full together."
    show(output, answer, (["term", "cpu", "memory"], rows), basis, *answer["warnings"], *answer["trades"])
    if output == Format.TABLE:
        print()
        more = [[each["plan"], each["more"], each["moreByMemory"]] for each in answer["plans"]]
        print_table((["plan", "more fit", "if cpu is oversold"], more))


def size(
    file: Annotated[str, typer.Option("--file", "-f", help="Manifests, as UTF-8. - is stdin.")] = "",
    component: Annotated[list[str] | None, typer.Option("--component", "-c", help="NAME or NAME=COUNT.")] = None,
    tenant: Annotated[str, typer.Option("--tenant", "-t", help="Size against this tenant's free room.")] = "",
    sidecars: Annotated[bool, typer.Option("--sidecars", help="Add Istio's proxy to each pod.")] = False,
    headroom: Annotated[int | None, typer.Option(help="In percent. By default, 25.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """The lowest plan that holds some manifests or components. With --tenant, ends with 1 if they do not fit."""
    if not (file or component):
        raise typer.BadParameter("give --file or --component")
    body: dict[str, Any] = {"components": dict(map(_count, component or [])), "sidecars": sidecars}
    body |= {"manifests": _text(file)} if file else {}
    body |= {} if headroom is None else {"headroom": headroom}
    client = Client()
    answer = client.call("POST", f"{path_of(tenant) if tenant else client.cluster}/sizing", body)
    rows = [[each["name"], each["count"], *tables.amounts(each["total"])] for each in answer["lines"]]
    rows += [
        [name, None, *tables.amounts(answer[key])] for name, key in (("total", "total"), ("with headroom", "needed"))
    ]
    notes = [f"{each['name']}: {each['note']}" for each in answer["lines"] if "note" in each]
    notes += [f"Does not fit now: {each['message']}" for each in answer.get("shortfalls", [])]
    notes += ["It fits in the free room."] * answer.get("fits", False)
    notes += [f"The lowest plan that holds it is {answer['plan']}." if "plan" in answer else "No plan holds it."]
    notes += [f"Not {answer['planBelow']}: {each['message']}" for each in answer["ruledOutBy"]]
    show(output, answer, (["name", "count", *tables.QUOTA_COLUMNS], rows), *notes)
    if answer.get("fits") is False:
        raise typer.Exit(1)


def _count(text: str) -> tuple[str, int]:
    name, _, count = text.partition("=")
    if not (count or "1").isdecimal():
        raise typer.BadParameter(f"{text!r} is not NAME=COUNT", param_hint="--component")
    return name, int(count or 1)


def _text(file: str) -> str:
    try:
        return read_file(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure(f"{file} is not UTF-8. Save it as that.") from None
