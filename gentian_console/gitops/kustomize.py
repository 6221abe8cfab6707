"""Renders a folder as Argo CD or Flux would."""

import os
import shutil
import subprocess
from collections.abc import Callable

from django.conf import settings
from django.utils.module_loading import import_string

from gentian_console import documents
from gentian_console.documents import Document
from gentian_console.errors import Refusal, Unavailable
from gentian_console.gitops.head import Head
from gentian_console.names import one_line

TIMEOUT = 30

Renderer = Callable[[Head, str], list[Document]]


class RenderError(Refusal):
    code = "render"


class NoKustomize(Unavailable):
    code = "kustomize"

    def __init__(self) -> None:
        super().__init__("Neither kustomize nor kubectl is on PATH, so the repository cannot be rendered.")


def command() -> list[str] | None:
    if kustomize := shutil.which("kustomize"):
        return [kustomize, "build"]
    if kubectl := shutil.which("kubectl"):
        return [kubectl, "kustomize"]
    return None


def render(head: Head, folder: str) -> list[Document]:
    renderer: Renderer = import_string(settings.RENDER_BACKEND)
    return renderer(head, folder)


def build(head: Head, folder: str) -> list[Document]:
    if not (program := command()):
        raise NoKustomize
    # Rendering needs neither a cluster nor the console's secrets.
    env = {k: v for k, v in os.environ.items() if not k.startswith("GENTIAN_")} | {"KUBECONFIG": os.devnull}
    try:
        done = subprocess.run([*program, head.path(folder)], capture_output=True, timeout=TIMEOUT, env=env, check=False)
    except subprocess.TimeoutExpired:
        raise RenderError(f"kustomize took over {TIMEOUT} s to render {folder}.") from None
    if done.returncode:
        lines = [line for line in done.stderr.decode(errors="replace").splitlines() if line[:1] != "#"]
        cause = one_line(" ".join(lines).replace(f"{head.root}/", "")).removeprefix("Error: ")
        raise RenderError(f"kustomize cannot render {folder}: {cause[:600]}")
    return documents.load_all(done.stdout, f"the render of {folder}")
