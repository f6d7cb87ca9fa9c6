"""Random protobuf messages, and the columns and rows that stand for them, by way of Google's own library."""

import base64
import math
import struct
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field

PROTOS = Path(__file__).parent / "protos"
TIMESTAMP = "google.protobuf.Timestamp"
INTEGERS = {
    Field.CPPTYPE_INT32: ("INT", -(2**31), 2**31 - 1),
    Field.CPPTYPE_INT64: ("BIGINT", -(2**63), 2**63 - 1),
    Field.CPPTYPE_UINT32: ("BIGINT", 0, 2**32 - 1),
    Field.CPPTYPE_UINT64: ("DECIMAL(20, 0)", 0, 2**64 - 1),
}
OTHERS = {Field.CPPTYPE_BOOL: "BOOLEAN", Field.CPPTYPE_FLOAT: "FLOAT", Field.CPPTYPE_DOUBLE: "DOUBLE"}


def compile_protos(out, *sources, flags=("--include_imports",)):
    command = ["protoc", f"-I{sources[0].parent}", "-I/usr/include", *flags, f"--descriptor_set_out={out}"]
    subprocess.run([*command, *sources], check=True)
    return out


def classes_in(descriptor_file):
    return message_factory.GetMessages(
        descriptor_pb2.FileDescriptorSet.FromString(descriptor_file.read_bytes()).file
    )


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def delimited(*messages):
    bodies = (each if isinstance(each, bytes) else each.SerializeToString() for each in messages)
    return b"".join(varint(len(body)) + body for body in bodies)


def split(data):
    bodies, at = [], 0
    while at < len(data):
        length = shift = 0
        while True:
            length, shift, at = length | (data[at] & 0x7F) << shift, shift + 7, at + 1
            if data[at - 1] < 0x80:
                break
        bodies.append(data[at : (at := at + length)])
    assert at == len(data)
    return bodies


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def is_wrapper(message):
    return message.file.name == "google/protobuf/wrappers.proto"


def columns_of(message, names=None):
    def of_value(field):
        if (inner := field.message_type) is None:
            return INTEGERS.get(field.cpp_type, [OTHERS.get(field.cpp_type, "STRING")])[0]
        if inner.full_name == TIMESTAMP:
            return "TIMESTAMP(3)"
        return of_value(inner.fields[0]) if is_wrapper(inner) else f"ROW<{columns_of(inner)}>"

    def of_field(field):
        if is_map(field):
            return f"MAP<{', '.join(map(of_value, field.message_type.fields))}>"
        return f"ARRAY<{of_value(field)}>" if field.label == Field.LABEL_REPEATED else of_value(field)

    fields = [message.fields_by_name[name] for name in names] if names else message.fields
    return ", ".join(f"`{field.name}` {of_field(field)}" for field in fields)


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


class Single(float):
    """Equal to any number that has the same FLOAT."""

    def __eq__(self, other):
        return isinstance(other, float) and single(other) == single(self)


def row_of(message, defaults=False):
    """As `--format json` shows it."""

    def of_value(field, value):
        if field.message_type is None:
            if field.enum_type is not None:
                named = field.enum_type.values_by_number.get(value)
                return named.name if named else str(value)
            if isinstance(value, float) and not math.isfinite(value):
                return {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}[str(value)]
            if field.type == Field.TYPE_BYTES:
                return base64.b64encode(value).decode()
            return Single(value) if field.type == Field.TYPE_FLOAT else value
        if field.message_type.full_name == TIMESTAMP:
            since = timedelta(seconds=value.seconds, milliseconds=value.nanos // 10**6)
            return (datetime(1970, 1, 1) + since).isoformat(" ", "milliseconds")
        if is_wrapper(field.message_type):
            return of_value(field.message_type.fields[0], value.value)
        return row_of(value, defaults)

    def of_field(field):
        value = getattr(message, field.name)
        if field.label != Field.LABEL_REPEATED:
            is_null = field.has_presence and not defaults and not message.HasField(field.name)
            return None if is_null else of_value(field, value)
        if not value and not defaults:
            return None
        if not is_map(field):
            return [of_value(field, each) for each in value]
        shown = {key: str(key).lower() if isinstance(key, bool) else str(key) for key in value}
        return {shown[key]: of_value(field.message_type.fields[1], value[key]) for key in value}

    return {field.name: of_field(field) for field in message.DESCRIPTOR.fields}


def random_scalar(field, random):
    if field.cpp_type in INTEGERS:
        _, least, greatest = INTEGERS[field.cpp_type]
        return random.choice([0, least, greatest, random.randint(least, greatest) >> random.randrange(64)])
    if field.enum_type is not None:
        unnamed = [77] if field.enum_type.file.syntax == "proto3" else []
        return random.choice([*field.enum_type.values_by_number, *unnamed])
    if field.type == Field.TYPE_BOOL:
        return random.random() < 0.5
    if field.type == Field.TYPE_BYTES:
        return random.randbytes(random.randrange(20))
    if field.type == Field.TYPE_STRING:
        return "".join(random.choices('a\0\n"é€😀', k=random.choice([0, 1, 5, 13, 90])))
    return random.choice([0.0, -0.0, math.inf, single(random.uniform(-1e9, 1e9)), single(random.random())])


def fill(message, random):
    message.SetInParent()
    if message.DESCRIPTOR.full_name == TIMESTAMP:
        message.seconds = random.choice([0, -1, random.randint(-62135596800, 253402300799)])
        message.nanos = random.choice([0, random.randrange(1000) * 10**6])
        return message
    for field in random.sample(list(message.DESCRIPTOR.fields), len(message.DESCRIPTOR.fields)):
        if field.label != Field.LABEL_REQUIRED and random.random() < 0.5:
            continue
        value = getattr(message, field.name)
        for _ in range(random.randrange(4) if field.label == Field.LABEL_REPEATED else 1):
            if is_map(field):
                key, of_value = (
                    random_scalar(field.message_type.fields[0], random),
                    field.message_type.fields[1],
                )
                if of_value.message_type is not None:
                    fill(value[key], random)
                else:
                    value[key] = random_scalar(of_value, random)
            elif field.message_type is not None:
                fill(value.add() if field.label == Field.LABEL_REPEATED else value, random)
            elif field.label == Field.LABEL_REPEATED:
                value.append(random_scalar(field, random))
            else:
                setattr(message, field.name, random_scalar(field, random))
    return message
