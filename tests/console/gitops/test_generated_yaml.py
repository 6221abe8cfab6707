import json
import subprocess

import pytest

from gentian_console import documents
from gentian_console.gitops import generated_yaml
from tests.support.programs import need

TEXTS = [
    "yes",
    "no",
    "~",
    "null",
    "true",
    "=",
    "<<",
    "010",
    "1_000",
    "1e3",
    "0x1f",
    "1:30",
    "2026-01-31",
    "",
    "😀",
    "a\nb",
]
VALUES = [*TEXTS, None, True, 0, -7, 2**62, 0.5, -1e-7, 1e30, [], {}, [[{"on": 1}]]]


def rendered(folder, spec):
    (folder / "kustomization.yaml").write_text("resources: [a.json]")
    manifest = {"apiVersion": "example.com/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec}
    (folder / "a.json").write_text(json.dumps(manifest, ensure_ascii=False))
    return subprocess.run([need("kustomize"), "build", folder], check=True, capture_output=True).stdout


def test_it_reads_each_kind_of_value_as_it_went_into_kustomize(tmp_path):
    (manifest,) = generated_yaml.load_all(rendered(tmp_path, VALUES))

    assert json.dumps(manifest["spec"]) == json.dumps(VALUES)


@pytest.mark.parametrize(
    "spec", ["a\0b", json.loads("[" * 50 + "1" + "]" * 50), json.loads('{"a":' * 50 + "1" + "}" * 50)]
)
def test_it_refuses_what_the_careful_reader_does(tmp_path, spec):
    content = rendered(tmp_path, spec)

    for load in (generated_yaml.load_all, lambda content: documents.load_all(content, "")):
        with pytest.raises(documents.Unreadable):
            load(content)
