"""Where things are in the deployments repository."""

from django.conf import settings

TENANT_FILE = "tenant.yaml"
PATCH_FILE = "resource-plan.yaml"
SHARED_COMPONENT = "definitions/components/tenant-defaults"


def cluster_folder() -> str:
    return f"clusters/{settings.GENTIAN_CLUSTER}"


def plans_folder() -> str:
    return f"{cluster_folder()}/resource-plans"


def plan_file(plan: str) -> str:
    return f"{plans_folder()}/{plan}.yaml"


def tenants_folder() -> str:
    return f"{cluster_folder()}/tenants"


def tenant_folder(tenant: str) -> str:
    return f"{tenants_folder()}/{tenant}"


def tenant_file(tenant: str) -> str:
    return f"{tenant_folder(tenant)}/{TENANT_FILE}"


def patch_file(tenant: str) -> str:
    return f"{tenant_folder(tenant)}/{PATCH_FILE}"


def shared_component() -> str:
    return f"{cluster_folder()}/{SHARED_COMPONENT}"


def notice_file() -> str:
    return f"{cluster_folder()}/kernel/claims/plan-ordering.yaml"


def signing_folder() -> str:
    return f"{cluster_folder()}/kernel/signing"


def component_defaults_file() -> str:
    return f"{cluster_folder()}/component-defaults.yaml"
