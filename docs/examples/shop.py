"""A shop's step after payment: shop.py TENANT SKU ORDER"""

import os
import sys
import time

import httpx

tenant, sku, order = sys.argv[1:]
api = httpx.Client(base_url=f"{os.environ['GENTIAN_SERVER']}/v1", timeout=120)
cluster = f"/clusters/{os.environ['GENTIAN_CLUSTER']}"

# 1. Trade the secret for a token that lasts five minutes.
secret = {"Authorization": f"Bearer {os.environ['SHOP_SECRET']}"}
token = api.post("/tokens", headers=secret, json={"scope": "plans-read plans-apply"}).raise_for_status().json()
api.headers["Authorization"] = f"Bearer {token['token']}"

# 2. Find the plan that was paid for.
plans = api.get(f"{cluster}/resource-plans").raise_for_status().json()["plans"]
plan = next(each["name"] for each in plans if each.get("productSku") == sku and not each.get("retired"))

# 3. Move the tenant. Asking twice is harmless, so this may be retried after a 503 or a lost answer.
reason = {"X-Gentian-Reason": f"Paid order {order}"}
move = api.put(f"{cluster}/tenants/{tenant}/resources", headers=reason, json={"plan": plan})
if move.status_code == 409:
    sys.exit(f"Refund {order}: {move.json()['error']}")
move.raise_for_status()

# 4. Billing starts when the cluster enforces the plan.
for _ in range(240):
    states = api.get(f"{cluster}/resources").raise_for_status().json()["tenants"]
    if any(each["tenant"] == tenant and each.get("plan") == plan and "pendingPlan" not in each for each in states):
        print(f"{tenant} is on {plan}.")
        break
    time.sleep(1)
else:
    sys.exit(f"{plan} is committed for {tenant}, and not enforced yet.")
