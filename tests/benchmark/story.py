"""What the survey does beside reading: every write and every command, in an order in which each is possible.

A step is a command, or a route with its body. `{C}` is the first cluster's routes. A step that ends in `-> NAME`
keeps its answer, so that later steps can say `{NAME[id]}`. A command's body is its standard input.
"""

DISK = {"displayName": "Disk", "productSku": "disk", "quotas": {"storage": "10Gi"}}
SPARE_PLAN = {"displayName": "Spare", "tier": 90, "productSku": "spare", "quotas": {"cpu": 64}}
NOTICE = {"text": {"en": "Ask the platform team."}}
REQUEST = {"plan": "nodes-8", "reason": "A launch"}
SIZING = {"components": {"platform-stack": 1}}
GRANT = {"amount": "50000", "reason": "A fund"}
CLOSED_PORT = "http://127.0.0.1:1"

# They leave something for each read to show.
BEFORE_READS = [
    ("PUT {C}/costs/{closed}", {"amount": "18400"}),
    ("PUT {C}/account-label", {"key": "team"}),
    ("PUT {C}/plan-ordering", NOTICE),
    ("PUT {C}/add-ons/disk", DISK),
    ("PUT {C}/resource-plans/spare", SPARE_PLAN),
    ("PUT {C}/tenants/t3/namespaces", {"names": ["t3-dev"]}),
    ("PUT {C}/tenants/t4/suspension", {"reason": "Unpaid"}),
    ("PUT {C}/tenants/t0/term", {"endsAt": "{later}"}),
    ("PUT {C}/tenants/t5/resources -> schedule", {"plan": "nodes-8", "at": "{later}"}),
    ("POST /v1/tenants/t0/requests -> request", REQUEST),
    ("POST {C}/components -> component", {"name": "shop", "scopes": ["plans-read"]}),
    ("POST {C}/tenants/t0/waivers -> waiver", {"standing": True, "reason": "Agreed"}),
    ("POST {C}/tenants/t0/adjustments", {"amount": "-5.00", "reason": "Goodwill"}),
    ("POST {C}/outages", {"from": "{open}-10", "to": "{open}-11", "reason": "A power cut"}),
    ("POST {C}/prices", {"productSku": "disk", "amount": "1.00", "validFrom": "{later}"}),
    ("POST /v1/billing-accounts/a0/grants -> grant", GRANT),
    ("PUT /v1/billing-accounts/spare", {"displayName": "Spare"}),
    ("POST /v1/webhooks -> webhook", {"url": CLOSED_PORT, "events": ["team.over"]}),
]

AFTER_READS = [
    ("POST /v1/tenants/t0/resources/sizing", SIZING),
    ("POST {C}/sizing", SIZING),
    ("POST {C}/checks", {"ref": "main"}),
    ("PUT /v1/tenants/t3/namespaces/t3-dev/share", {"min": {"requests.cpu": "100m"}}),
    ("PUT /v1/tenants/t6/resources", {"plan": "nodes-4"}),
    ("PUT {C}/tenants/fresh", {}),
    ("DELETE {C}/tenants/fresh", None),
    ("POST {C}/adoptions", {"namespaces": ["loose-1"]}),
    (
        "POST {C}/plan-ladders",
        {"plans": [SPARE_PLAN | {"name": "rung", "tier": 91, "productSku": "rung"}], "dryRun": True},
    ),
    ("POST {C}/requests/{request[id]}/decline", {"reason": "Not now"}),
    ("POST /v1/tenants/t7/requests -> request", REQUEST),
    ("POST {C}/requests/{request[id]}/approve", {}),
    ("POST /v1/tenants/t8/requests -> request", REQUEST),
    ("DELETE /v1/tenants/t8/requests/{request[id]}", None),
    ("PUT {C}/approval-rule", {"maxTier": 0}),
    ("DELETE {C}/approval-rule", None),
    ("DELETE {C}/schedules/{schedule[id]}", None),
    ("DELETE {C}/tenants/t0/term", None),
    ("DELETE {C}/tenants/t4/suspension", None),
    ("DELETE {C}/resource-plans/spare", None),
    ("DELETE {C}/add-ons/disk", None),
    ("DELETE {C}/plan-ordering", None),
    ("DELETE {C}/account-label", None),
    ("DELETE {C}/components/shop", None),
    ("DELETE {C}/tenants/t0/waivers/{waiver[id]}", None),
    ("POST {C}/prices/withdraw", {"productSku": "disk", "validFrom": "{later}"}),
    ("POST {C}/prices/suggestion", {"cost": "18400"}),
    ("POST {C}/statements/{before_all}/pass-over", {"reason": "Billed by hand"}),
    ("POST /v1/billing-accounts/a0/grants/{grant[id]}/end", {"reason": "It is over"}),
    ("PUT {C}/tenants/t9/billing-account", {"account": "a0"}),
    ("POST /v1/billing-account-imports", {"csv": "{accounts_csv}", "dryRun": True}),
    ("DELETE /v1/billing-accounts/spare", None),
    ("POST /v1/logins -> login", {"device": "A laptop"}),
    ("POST /v1/logins/token", {"secret": "{login[secret]}"}),
]

# Those that take no argument are found and run by themselves.
COMMANDS = [
    *(
        f"gentian resources {name} -t t0"
        for name in ("plans", "show", "timeline", "usage", "events", "workloads", "advice")
    ),
    "gentian resources namespaces -t t3",
    "gentian resources report --all --month {closed}",
    "gentian resources set -t t6 --plan nodes-2",
    "gentian resources share t3-dev -t t3 --no-min",
    ("gentian resources catalog set spare -f -", SPARE_PLAN),
    "gentian resources catalog remove spare",
    ("gentian resources add-ons set disk -f -", DISK),
    "gentian resources add-ons remove disk",
    ("gentian resources ordering set -f -", NOTICE),
    "gentian resources ordering clear",
    "gentian tenants add fresher",
    "gentian tenants remove fresher",
    "gentian tenants members t0",
    "gentian tenants adopt loose-2",
    "gentian tenants set-namespaces t3 t3-dev t3-test",
    "gentian tenants suspend t4 --reason Unpaid",
    "gentian tenants resume t4",
    "gentian tenants set-term t4 --ends-at {later}",
    "gentian check --ref main",
    "gentian size -c platform-stack=1",
    ("PUT {C}/tenants/t5/resources -> schedule", {"plan": "nodes-8", "at": "{later}"}),
    "gentian schedules cancel {schedule[id]}",
    "gentian schedules outcomes -t t5",
    "gentian requests create -t t8 --plan nodes-8 --reason Launch -o json -> request",
    "gentian requests withdraw {request[id]} -t t8",
    ("POST /v1/tenants/t8/requests -> request", REQUEST),
    "gentian requests decline {request[id]}",
    ("POST /v1/tenants/t8/requests -> request", REQUEST),
    "gentian requests approve {request[id]}",
    "gentian prices set disk --amount 2.00 --from {later}",
    "gentian prices withdraw disk --from {later}",
    "gentian costs set --amount 19000",
    ("gentian accounts set spare -f -", {"displayName": "Spare"}),
    "gentian accounts remove spare",
    "gentian accounts show a0",
    "gentian accounts assign a1 -t t9",
    ("gentian accounts import -", "{accounts_csv}"),
    "gentian grants add --account a0 --amount 50000 --reason Fund -o json -> grant",
    "gentian grants list --account a0",
    "gentian grants end {grant[id]} --account a0 --reason Over",
    "gentian outages credit --from {open}-12 --to {open}-13 --reason Fire",
    "gentian statements adjust -t t0 --amount -5 --reason Goodwill",
    "gentian statements waive -t t0 --standing --reason Agreed -o json -> waiver",
    "gentian statements end-waiver {waiver[id]} -t t0",
    "gentian statements show --month {closed}",
    "gentian statements export --month {closed}",
    "gentian statements usage --month {closed} -t t2",
    "gentian statements pass-over --month {before_any} --reason Unbilled",
    "gentian statements close --month {open}",
    f"gentian webhooks add {CLOSED_PORT} --event team.members -o json -> other",
    "gentian webhooks deliveries {other[id]}",
    "gentian webhooks remove {other[id]}",
    ("DELETE /v1/webhooks/{webhook[id]}", None),
    ("gentian login --server {server}", "{token}"),
    "gentian logout",
    "gentian-console adduser bob --email bob@example.com",
    "gentian-console token bob -> bobs_token",
    ("POST /v1/logins/revoke", {"token": "{bobs_token}"}),
    *(f"gentian-console {name}" for name in ("crds", "doctor", "sync", "sample", "prune")),
]

# What has a figure of its own, in `work.py` or in MORE_READS.
TIMED_ELSEWHERE = {
    "/accounts/{name}/statements/{month}/events/{place}/{tenant}/{number}",
    "POST /v1/clusters/{cluster}/statements/{month}/close",
    "gentian-console reconcile",
}

_OF_PULL_REQUESTS = "It needs a forge, and this console pushes directly"
_OF_ACCIDENTS = "It needs a name that was used again"
_OF_FAILURES = "It needs a delivery that has failed"
_SERVES = "It runs until it is stopped"
_OF_WHOLE_DATABASE = "It replaces or copies the whole database, whose size decides its time"
NOT_TIMED = {
    "GET /v1/clusters/{cluster}/proposals/{number}": _OF_PULL_REQUESTS,
    "DELETE /v1/clusters/{cluster}/proposals/{number}": _OF_PULL_REQUESTS,
    "gentian proposals cancel": _OF_PULL_REQUESTS,
    "POST /v1/clusters/{cluster}/tenants/{tenant}/customer": _OF_ACCIDENTS,
    "POST /v1/retired-groups/confirm": _OF_ACCIDENTS,
    "gentian tenants confirm": _OF_ACCIDENTS,
    "gentian groups confirm": _OF_ACCIDENTS,
    "gentian-console import_history": "It needs a database for each tenant",
    "gentian-console rebind": "It needs a cluster that was rebuilt",
    "POST /v1/deliveries/{number}/retry": _OF_FAILURES,
    "gentian webhooks retry": _OF_FAILURES,
    "POST /v1/tokens": "It takes a component's secret in place of a token",
    "/oidc/sign-in": "It needs an identity provider",
    "/oidc/callback": "It needs an identity provider",
    "/password": "It needs a person with a password",
    "/notifications": "It needs a mail server",
    "/sign-out": "It would end the survey's session",
    **{f"gentian-console {name}": _SERVES for name in ("demo", "serve", "watch", "webhook")},
    **{f"gentian-console {name}": _OF_WHOLE_DATABASE for name in ("backup", "restore", "copy_database")},
}

# What a read names, by the step of its path that comes before. A longer key wins.
NAMES = {
    "clusters/{cluster}": "{cluster}",
    "tenants/{tenant}": "t0",
    "tenants/{tenant}/statements": "t2",  # it is metered
    "tenants/{tenant}/namespaces": "t3",  # it is a team
    "tenants/{tenant}/resume": "t4",
    "namespaces/{name}": "loose-0",
    "namespaces/{name}/share": "t3-dev",
    "accounts/{name}": "a0",
    "catalog/{name}": "spare",
    "add-ons/{name}": "disk",
    "components/{name}": "shop",
    "progress/{name}": "a-write-that-has-ended",
    "requests/{number}": "{request[id]}",
    "changes/{number}": "{schedule[id]}",
    "waivers/{number}": "{waiver[id]}",
    "grants/{number}": "{grant[id]}",
    "webhooks/{number}": "{webhook[id]}",
    "deliveries/{number}": "1",
    "tokens/{number}": "1",
    "events/{number}": "1",
    "commits/{commit}": "{commit}",
}
# Reads whose query changes the work.
MORE_READS = [
    *(f"{{C}}/statements/{{closed}}?format={name}" for name in ("csv", "focus", "journal")),
    "/v1/tenants/t0/statements/{closed}?format=pdf",
    "/v1/billing-accounts/a0/statements/{closed}?format=pdf",
    "/tenants/t0/move?plan=nodes-8",
    "/accounts/a0/statements/{closed}/events/{cluster}/t0/-2",
]
# With several clusters, these pages also show all of them at once.
OF_ALL_CLUSTERS = [
    "/all-clusters/activity",
    *(f"/all-clusters/billing/{{{month}}}" for month in ("closed", "open", "present")),
]
