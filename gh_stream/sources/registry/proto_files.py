"""A registry's Protobuf schemas as descriptors.

Most registries send a descriptor in base64, when they are asked to. Others send the text of the
.proto file, which protoc compiles.
"""

import re
import subprocess
import sys
from base64 import b64decode
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from gh_stream.sources.registry.client import SchemaText

_OWN_NAME = "gh-stream-message.proto"
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
# A registry knows these files itself, and so does not list them among a schema's references.
_BUILT_IN = re.compile(r"\b(?:google/protobuf|google/type|confluent|confluent/types?)/\w+\.proto")

_Files = dict[str, FileDescriptorProto]  # by name, each after those that it imports


def load_file(schema: SchemaText) -> FileDescriptor:
    """The schema's own file, in a pool of its own, so that two versions of a type never clash."""
    files: _Files = {}
    for name, text in (schema.imports | {_OWN_NAME: schema.text}).items():
        if _BUILT_IN.fullmatch(name):
            _add_built_in(name, files)
            continue
        if _BASE64.fullmatch(text):
            file = FileDescriptorProto.FromString(b64decode(text))
            for imported in filter(_BUILT_IN.fullmatch, file.dependency):
                _add_built_in(imported, files)
        else:
            for imported in re.findall(rf"import [^;]*?({_BUILT_IN.pattern})", text):
                _add_built_in(imported, files)
            file = _compile(text, files)
        file.name = name
        files[name] = file
    pool = DescriptorPool()
    for file in files.values():
        pool.Add(file)
    return pool.FindFileByName(_OWN_NAME)


def _add_built_in(name: str, files: _Files) -> None:
    package = "confluent_kafka.schema_registry." if name.startswith("confluent/") else ""
    module = import_module(package + name.removesuffix(".proto").replace("/", ".") + "_pb2")
    file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    for imported in file.dependency:
        _add_built_in(imported, files)
    files.setdefault(name, file)


def _compile(text: str, imports: _Files) -> FileDescriptorProto:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / _OWN_NAME).write_text(text, encoding="utf-8")
        (folder / "in").write_bytes(FileDescriptorSet(file=imports.values()).SerializeToString())
        protoc = "import sys, grpc_tools.protoc as p; sys.exit(p.main(sys.argv))"
        arguments = ["-I.", "--descriptor_set_in=in", "--descriptor_set_out=out", _OWN_NAME]
        command = [sys.executable, "-c", protoc, *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise ValueError(done.stderr.strip().replace(f"{_OWN_NAME}:", "line "))
        return FileDescriptorSet.FromString((folder / "out").read_bytes()).file[0]
