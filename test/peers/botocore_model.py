"""Checks a raw reply against botocore's API model, since botocore's parser skips what it lacks."""

import base64
import re
from datetime import datetime
from xml.etree import ElementTree

SCALARS = {
    "boolean": r"true|false",
    "integer": r"-?\d+",
    "long": r"-?\d+",
    "double": r"-?\d+(\.\d+)?",
    "float": r"-?\d+(\.\d+)?",
}


def name_of(element):
    return element.tag.rpartition("}")[2]


def faults_in(element, shape, path):
    """Yields a sentence for each unknown member, wrong type and value outside an enum."""
    text = element.text or ""
    if shape.type_name in ("structure", "list") and text.strip():
        yield f"{path} is text, and should be a {shape.type_name}"
    elif shape.type_name == "structure":
        yield from faults_in_structure(element, shape, path)
    elif shape.type_name == "list":
        wanted = shape.member.serialization.get("name", "member")
        for child in element:
            if name_of(child) != wanted:
                yield f"{path} holds {name_of(child)}, and should hold {wanted}"
            yield from faults_in(child, shape.member, path + "[]")
    elif len(element) > 0 or not is_valid(text, shape):
        yield f"{path} is not a valid {shape.name}: {text!r}"


def faults_in_structure(element, shape, path):
    members = {one.serialization.get("name", name): one for name, one in shape.members.items()}
    names = [name_of(child) for child in element]
    if len(set(names)) < len(names):
        yield f"{path} repeats a member"
    for name in shape.required_members:
        if shape.members[name].serialization.get("name", name) not in names:
            yield f"{path} lacks {name}"
    for name, child in zip(names, element):
        if name in members:
            yield from faults_in(child, members[name], f"{path}.{name}")
        else:
            yield f"{path}.{name} is not in the model"


def is_valid(text, shape):
    try:
        if shape.type_name == "timestamp":
            datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z")
        if shape.type_name == "blob":
            base64.b64decode(text, validate=True)
    except ValueError:
        return False
    if shape.type_name == "string":
        return not shape.enum or text in shape.enum
    return re.fullmatch(SCALARS.get(shape.type_name, ".*"), text) is not None


def faults_in_reply(body, operation):
    root = ElementTree.fromstring(body)
    shape = operation.output_shape
    expected = f"{{{operation.metadata['xmlNamespace'].rstrip('/')}/}}{operation.name}Response"
    if root.tag != expected:
        return [f"{operation.name} is answered with {root.tag}"]
    if shape and "resultWrapper" in shape.serialization:
        root = root.find("{*}" + shape.serialization["resultWrapper"])
    else:
        root.remove(root.find("{*}requestId"))
    if shape:
        return list(faults_in(root, shape, operation.name))
    # The model gives no shape to a reply that only says that all went well.
    is_plain = [(name_of(child), child.text) for child in root] == [("return", "true")]
    return [] if is_plain else [f"{operation.name} should have no members"]
