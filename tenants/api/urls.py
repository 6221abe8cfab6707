from gentian_console.web.api import route
from tenants.api import moves, reads

TENANT = "tenants/<str:tenant>/resources"
CLUSTER = "clusters/<str:cluster>"

routes = [
    route(TENANT, get=reads.tenant_state),
    route(f"{TENANT}/plans", get=reads.tenant_plans),
    route(f"{TENANT}/usage", get=reads.tenant_usage),
    route(f"{TENANT}/report", get=reads.tenant_report),
    route(f"{CLUSTER}/resources", get=reads.cluster_states),
    route(f"{CLUSTER}/resources/report", get=reads.cluster_report),
    route(f"{CLUSTER}/{TENANT}", put=moves.move),
]
