"""--state takes files as people save them."""

import json

import pytest
import yaml

from extender.objects import kinds
from extender.state.documents import StateError
from extender.state.files import load_state
from tests.harness import manifests as m
from tests.unit import explain_cases as c
from tests.unit.explaining import explain, report

OBJECTS = [
    c.changed(obj, "metadata", uid=f"uid-{n}", resourceVersion="1")
    for n, obj in enumerate(m.flatten([c.cordoned("n1"), c.N2, c.LOCAL, c.app("data")]))
]
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
JSON = json.dumps(LIST, indent=4)
YAML = yaml.safe_dump(json.loads(JSON))
UNRELATED = """
apiVersion: config.openshift.io/v1
kind: Node
metadata: {name: n1}
status: {conditions: 7}
---
---
apiVersion: monitoring.coreos.com/v1
kind: AlertmanagerConfig
metadata: {name: a}
spec: {matchType: =, since: 2025-13-45}
---
just: values
---
[1, two]
---
"""


def typed_list(kind):
    items = [
        {k: v for k, v in o.items() if k not in ("kind", "apiVersion")}
        for o in OBJECTS
        if o["kind"] == kind
    ]
    return json.dumps({"apiVersion": "v1", "kind": f"{kind}List", "items": items})


FORMS = {
    "a YAML list": {"a.yaml": YAML},
    "many YAML documents": {"a.yaml": yaml.safe_dump_all(OBJECTS)},
    "JSON documents in a row": {"a.json": "\n".join(json.dumps(o, indent=2) for o in OBJECTS)},
    "a JSON array": {"a.json": json.dumps(OBJECTS)},
    "JSON in a file called .yaml": {"a.yaml": JSON},
    "JSON with nulls": {"a.json": JSON.replace('"taints": []', '"taints": null')},
    "the API's typed lists": {f"{o['kind']}.json": typed_list(o["kind"]) for o in OBJECTS},
    "CRLF": {"a.yaml": YAML.replace("\n", "\r\n")},
    "YAML with a BOM": {"a.yaml": YAML.encode("utf-8-sig")},
    "JSON with a BOM": {"a.json": JSON.encode("utf-8-sig")},
    "PowerShell's YAML": {"a.yaml": YAML.replace("\n", "\r\n").encode("utf-16")},
    "PowerShell's JSON": {"a.json": JSON.encode("utf-16")},
    "unrelated kinds mixed in": {"a.yaml": f"{YAML}---{UNRELATED}"},
    "the same objects twice": {"a.yaml": YAML, "b.json": JSON},
    "a folder with other files": {
        "x/A.YML": YAML,
        "notes.txt": "{",
        ".git/b.yaml": "{",
        "empty.yaml": "",
    },
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.mark.parametrize("files", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_result_of_a_clean_dump(tmp_path, files):
    clean = report("app", "--state", write(tmp_path / "clean", {"a.json": JSON}) / "a.json")

    assert clean["pods"][0]["cause"] == "node_cordoned"
    assert report("app", "--state", write(tmp_path / "form", files)) == clean


HAND_WRITTEN = """
kind: Node
metadata: {name: n1, labels: {kubernetes.io/hostname: n1, since: 2024-01-01}}
status: {capacity: {cpu: 1}}
---
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
kind: PersistentVolume
metadata: {name: disk}
spec:
  storageClassName: local
  capacity: {storage: 1Gi}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]
---
kind: PersistentVolumeClaim
metadata: {name: data, creationTimestamp: null}
spec: {resources: {requests: {storage: 1Gi}}, volumeName: %s}
---
kind: Node
metadata: {name: n2}
---
kind: Pod
metadata: {name: app}
spec:
  containers: [{resources: {limits: {cpu: 2}}}]
  volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]
"""


@pytest.mark.parametrize(("volume_name", "phase"), [("disk", "Bound"), ("null", "Pending")])
def test_hand_written_manifests_get_the_api_servers_defaults(tmp_path, volume_name, phase):
    found = report("app", "--state", write(tmp_path, {"a.yaml": HAND_WRITTEN % volume_name}))

    assert found["verdict"] == 'claim "data" allows only n1, which is short of cpu'
    assert (found["claims"][0]["phase"], found["claims"][0]["storageClass"]) == (phase, "local")


def test_a_stored_claim_is_not_given_defaults(tmp_path):
    claim = c.changed(m.claim("data", volumeName="disk", phase="Bound"), "metadata", uid="1")
    state = load_state(write(tmp_path, {"a.json": json.dumps([claim, m.volume("disk")])}))

    assert not state.objects[0].is_bound
    assert state.known == {kinds.CLAIMS, kinds.VOLUMES}


FAULTS = {
    "a bad quantity": (
        "a.yaml",
        yaml.safe_dump(m.claim("data", "10GB")),
        r"a.yaml: PersistentVolumeClaim 'data': '10GB' is not a quantity.*requests.storage",
    ),
    "a wrong type in a dump": (
        "a.json",
        JSON.replace('"unschedulable": true', '"unschedulable": "yes"'),
        r"a.json: Node 'n1': Expected `bool`.*spec.unschedulable",
    ),
    "broken YAML": ("a.yaml", "kind: Pod\n\tmetadata: {}", r"a.yaml: .*line 2"),
    "a cut-off dump": ("a.json", JSON[:300], r"a.json: .*truncated"),
    "no name": (
        "a.yaml",
        "items: [{}, {kind: Pod}]",
        r"Pod in document 1, item 2 has no metadata.name",
    ),
    "no kind": ("a.yaml", "apiVersion: v1\nmetadata: {name: x}", r"a.yaml: object 'x' has no kind"),
    "metadata of a wrong shape": ("a.yaml", "kind: Pod\nmetadata: [x]", r"a.yaml: .*Pod.*metadata"),
    "two dumps appended without ---": (
        "a.yaml",
        YAML + YAML,
        r"a.yaml: .*'apiVersion' .*twice.*---",
    ),
    "not text": ("a.yaml", b"\x1f\x8b\x08\xff", r"a.yaml: .*can't decode"),
    "kubectl's table": ("a.yaml", "NAME READY\napp 0/1\n", r"a.yaml: holds no pods.*-o yaml"),
}


@pytest.mark.parametrize(("name", "content", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_names_the_file_the_object_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(StateError, match=message):
        load_state(write(tmp_path, {name: content}) / name)


@pytest.mark.parametrize(
    ("name", "stray", "content"),
    [
        ("a.yaml", "$ kubectl get pods -o yaml", YAML),
        ("a.yaml", "```yaml", YAML),
        ("a.json", "Warning: deprecated", JSON),
    ],
)
def test_a_file_that_does_not_parse_is_shown_and_in_a_folder_skipped(
    tmp_path, name, stray, content
):
    write(tmp_path, {name: f"{stray}\n{content}", "b.json": JSON})
    alone, in_folder = (explain("app", "--state", path) for path in (tmp_path / name, tmp_path))

    assert (alone.exit_code, f"1 | {stray}" in alone.stderr) == (2, True)
    assert (in_folder.exit_code, f"skipped {tmp_path / name}" in in_folder.stderr) == (1, True)


def test_states_add_up_and_one_may_be_standard_input(tmp_path):
    write(tmp_path, {"a.json": json.dumps(OBJECTS[:-1])})
    result = explain("app", "--state=-", f"--state={tmp_path}", input=json.dumps(OBJECTS[-1]))

    assert "is cordoned" in result.output


def test_a_manifest_does_not_unbind_a_dumped_claim(tmp_path):
    manifest = {"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {}}
    found = report(
        "app", "--state", write(tmp_path, {"a.json": JSON, "b.json": json.dumps(manifest)})
    )

    assert (found["pods"][0]["cause"], found["claims"][0]["phase"]) == ("node_cordoned", "Bound")


def test_a_dump_of_a_later_version_is_refused(tmp_path):
    with pytest.raises(StateError, match="needs a later release"):
        load_state(write(tmp_path, {"a.yaml": "{apiVersion: volume-extender/v2, kind: Dump}"}))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(StateError, match=r"nope\.yaml: No such file"):
        load_state(tmp_path / "nope.yaml")
