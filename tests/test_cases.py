"""The black-box cases in cases/*.toml, run offline against the binary.

A case has an `id` and a `spec`, which gets a name, region and version where it has none, and then either
  refused         patterns that `validate` must print, with exit status 2 and a line and column
or any of these, checked on what `synth` writes:
  has             [{type, match, count}]: resources of that type holding `match` at any depth;
                  at least one, or exactly `count`
  userdata        patterns found in the decoded user data; `userdata_lacks` is the opposite
  toml            a tree that the user data, read as TOML, must hold
  template_lacks  patterns found in no template once its intrinsic functions are evaluated
Patterns are regular expressions. Inside `match` and `toml`, a string is one only if it starts with ~.
"""

import base64
import email
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import Directory, descend
from harness.directory import lines_lacking

HEADER = {"name": "demo", "region": "eu-west-1", "version": '"1.36"'}
CASES = [
    pytest.param(case, id=f"{file.stem}/{case['id']}")
    for file in sorted(Path(__file__).with_name("cases").glob("*.toml"))
    for case in tomllib.loads(file.read_text())["case"]
]


class Plain(str):
    """Text that CloudFormation would encode with Fn::Base64."""


def evaluate(node: Any, template: dict[str, Any]) -> Any:
    """Evaluates intrinsic functions; what only AWS knows becomes <Name>."""
    if isinstance(node, list):
        return [v for v in (evaluate(item, template) for item in node) if v != "<AWS::NoValue>"]
    if not isinstance(node, dict):
        return node

    def ref(name: str) -> Any:
        return template.get("Parameters", {}).get(name, {}).get("Default", f"<{name}>")

    def condition(name: str) -> bool:
        return bool(evaluate(template["Conditions"][name], template))

    match list(node.items()):
        case [("Ref", str(name))]:
            return ref(name)
        case [("Fn::GetAtt", path)]:
            return f"<{path if isinstance(path, str) else '.'.join(path)}>"
        case [("Fn::Base64", text)]:
            return Plain(evaluate(text, template))
        case [("Fn::Join", [separator, parts])]:
            parts = evaluate(parts, template)
            return separator.join(map(str, parts)) if isinstance(parts, list) else str(parts)
        case [("Fn::Split", [separator, text])]:
            return str(evaluate(text, template)).split(separator)
        case [("Fn::If", [name, yes, no])]:
            return evaluate(yes if condition(name) else no, template)
        case [("Condition", str(name))]:
            return condition(name)
        case [("Fn::Equals", [left, right])]:
            return evaluate(left, template) == evaluate(right, template)
        case [("Fn::Not", [inner])]:
            return not evaluate(inner, template)
    pairs = ((key, evaluate(value, template)) for key, value in node.items())
    return {key: value for key, value in pairs if value != "<AWS::NoValue>"}


def holds(found: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return all(holds(found, item) for item in wanted)
    if isinstance(found, list):
        return any(holds(item, wanted) for item in found)
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(k in found and holds(found[k], v) for k, v in wanted.items())
    found, wanted = (v if isinstance(v, str) else json.dumps(v) for v in (found, wanted))
    return bool(re.search(wanted[1:], found)) if wanted.startswith("~") else found == wanted


def user_data(resource: dict[str, Any]) -> str:
    value = resource.get("Properties", {}).get("LaunchTemplateData", {}).get("UserData", "")
    data = value.encode() if isinstance(value, Plain) else base64.b64decode(value)
    message = email.message_from_bytes(data)
    if not message.is_multipart():
        return data.decode()
    if message.defects:
        raise ValueError(f"broken MIME: {message.defects}")
    parts = (part.get_payload(decode=True) for part in message.walk() if not part.is_multipart())
    return "\n".join(part.decode() for part in parts)


def unwrapped(text: str) -> str:
    """The text, followed by any scripts that it carries in base64."""
    runs = re.findall(r"[A-Za-z0-9+/]{16,}={0,2}", text)
    decoded = (base64.b64decode(run) for run in runs if len(run) % 4 == 0)
    return "\n".join([text, *(data.replace(b"\0", b"").decode(errors="ignore") for data in decoded)])


def check_templates(case: dict[str, Any], templates: dict[str, Any]) -> Iterator[str]:
    resources = []
    for template in templates.values():
        resources += [
            evaluate(resource, template)
            for resource in template["Resources"].values()
            if "Condition" not in resource or evaluate({"Condition": resource["Condition"]}, template)
        ]
    for want in case.get("has", []):
        pattern = want.get("match", {})
        found = sum(
            r["Type"] == "AWS::" + want["type"] and any(holds(n, pattern) for n in descend(r)) for r in resources
        )
        if found != want.get("count", max(found, 1)):
            yield f"{found} of {want['type']} hold {pattern}, wanted {want.get('count', 'some')}"
    data = "\n".join(user_data(r) for r in resources if r["Type"] == "AWS::EC2::LaunchTemplate")
    yield from (f"user data lacks {p}" for p in case.get("userdata", []) if not re.search(p, unwrapped(data)))
    yield from (f"user data has {p}" for p in case.get("userdata_lacks", []) if re.search(p, data))
    if "toml" in case and not holds(tomllib.loads(data), case["toml"]):
        yield f"the TOML user data lacks {case['toml']}"
    text = json.dumps(resources, ensure_ascii=False)
    yield from (f"a template has {p}" for p in case.get("template_lacks", []) if re.search(p, text))


@pytest.mark.parametrize("case", CASES)
def test_case(case, tmp_path):
    directory = Directory(tmp_path).write(lines_lacking(case["spec"], HEADER) + case["spec"])
    if "refused" in case:
        ran = directory.run("validate", status=2)
        said = ran.stdout + ran.stderr
        for pattern in [r"eksmith\.yaml:\d+:\d+", *case["refused"]]:
            assert re.search(pattern, said, re.IGNORECASE), said
    else:
        assert list(check_templates(case, directory.synthesize())) == []
