"""Messages as Confluent's serializers write them."""

import json
import tempfile
import uuid
from pathlib import Path

import grpc_tools
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

STANDARD_FILES = Path(grpc_tools.__file__).with_name("_proto")


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(base, name, /, **more):
    return {"type": base, "logicalType": name, **more}


def avro_envelope(row):
    source = record("Source", connector="string", ts_ms="long", table="string")
    sides = {"before": ["null", row], "after": ["null", row["name"]]}
    return record("Envelope", **sides, source=source, op="string", ts_ms=["null", "long"])


def protobuf_envelope(row):
    """The type `Envelope`, for a row with these fields."""
    return f"""message Envelope {{
        Value before = 1; Value after = 2; Source source = 3; string op = 4; int64 ts_ms = 5;
        message Value {{ {row} }}
        message Source {{ string connector = 1; int64 ts_ms = 2; string table = 3; }}
    }}"""


def envelope(op, row, time):
    sides = {"before": row if op == "d" else None, "after": None if op == "d" else row}
    return sides | {
        "source": {"connector": "mysql", "ts_ms": time, "table": "t"},
        "op": op,
        "ts_ms": time + 1,
    }


def message_types(text, **imported):
    """The classes of a proto3 file and those it imports, by full name."""
    with tempfile.TemporaryDirectory() as folder:
        for name, each in (imported | {"main": text}).items():
            Path(folder, f"{name}.proto").write_text(f'syntax = "proto3"; {each}')
        options = [f"-I{folder}", f"-I{STANDARD_FILES}", "--include_imports", f"-o{folder}/out"]
        assert protoc.main(["protoc", *options, "main.proto"]) == 0
        return message_factory.GetMessages(
            FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file
        )


class Writers:
    """Each method gives a function from a dict to a message. All register their schemas under one subject."""

    def __init__(self, url):
        self.client = SchemaRegistryClient({"url": url})
        self.context = SerializationContext(uuid.uuid4().hex, "value")

    def avro(self, schema):
        serializer = AvroSerializer(self.client, json.dumps(schema) if isinstance(schema, dict) else schema)
        return lambda event: serializer(event, self.context)

    def protobuf(self, kind):
        serializer = ProtobufSerializer(kind, self.client)
        return lambda event: serializer(kind(**event), self.context)


def as_json(event):
    return json.dumps(event, default=str).encode()
