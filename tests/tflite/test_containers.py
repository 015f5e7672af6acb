""".litertlm files, and files that are not models. Usage: test_containers.py QEXACT"""

import struct

from support import tiny_model as tm
from support.command import CommandTest, main, npy

TFLITE_SECTION, TOKENIZER_SECTION, STRING_VALUE = 3, 4, 9
SECTION_BYTES = 1024
ZERO = npy([1], [0])


def adds(number, signature=b"main"):
    tensors = [tm.tensor([1]), tm.tensor([1], buffer=1), tm.tensor([1])]
    return tm.model(
        [tm.builtin(tm.ADD)],
        tensors,
        [tm.operator([0, 1], [2])],
        buffers=[tm.buffer("b", [number])],
        signatures=[tm.signature_def(signature, 0, {b"x": 0}, {b"y": 2})],
    )


def litertlm(*sections, version=1):
    """Each section is its type, its model_type or None, and its bytes."""
    tables = []
    for number, (kind, model_type, data) in enumerate(sections, 1):
        begin = number * SECTION_BYTES
        table = {1: tm.scalar("Q", begin), 2: tm.scalar("Q", begin + len(data)), 3: bytes([kind])}
        if model_type:
            value = {0: tm.vector("B", model_type)}
            table[0] = [{0: tm.vector("B", b"model_type"), 1: bytes([STRING_VALUE]), 2: value}]
        tables.append(table)
    header = tm.flatbuffer({1: {0: tables}})
    start = struct.pack("<8s4IQ", b"LITERTLM", version, 5, 0, 0, 32 + len(header)) + header
    parts = [start, *(data for _, _, data in sections)]
    return b"".join(part.ljust(SECTION_BYTES, b"\0") for part in parts)


BUNDLE = litertlm(
    (TOKENIZER_SECTION, None, b"tokens"),
    (TFLITE_SECTION, b"tf_lite_embedder", adds(1, b"embed")),
    (TFLITE_SECTION, b"TF_LITE_PREFILL_DECODE", adds(2)),
)


class Containers(CommandTest):
    def test_it_opens_as_its_language_model(self):
        self.assertEqual(self.output(BUNDLE, ZERO)[1], [2])
        self.assertEqual(self.output(litertlm((TFLITE_SECTION, None, adds(3))), ZERO)[1], [3])

    def test_a_signature_chooses_another_of_its_models(self):
        self.assertEqual(self.output(BUNDLE, ZERO, "--signature=embed")[1], [1])

    def test_damage_is_named(self):
        for words, data in [
            ("the file is cut short, at 20 bytes", BUNDLE[:20]),
            ("its header ends at byte", BUNDLE[:40]),
            ("section 2 is at bytes 3072 to", BUNDLE[:3100]),
            ("its .litertlm header: the file is damaged", BUNDLE[:32] + b"\xff" * 4 + BUNDLE[36:]),
            ("version 2 of .litertlm", litertlm((TFLITE_SECTION, None, adds(1)), version=2)),
            ("none of its 1 sections is a .tflite", litertlm((TOKENIZER_SECTION, None, b"x"))),
        ]:
            with self.subTest(words):
                self.fails(words, "inspect", data)

    def test_other_files_are_named_with_a_way_round(self):
        for words, data in [
            ("unpack it and open the .tflite file", b"\0\0\0\0PK\3\4" + bytes(40)),
            ("git lfs pull", b"version https://git-lfs.github.com/spec/v1\n"),
            ("litert-torch", b"GGUF" + bytes(40)),
        ]:
            self.fails(words, "inspect", data)


if __name__ == "__main__":
    main()
