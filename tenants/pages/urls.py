from django.urls import path

from tenants.pages import resources

urlpatterns = [
    path("", resources.home, name="home"),
    path("tenants/<str:tenant>", resources.resources, name="resources"),
]
