#!/usr/bin/env python3
"""Writes src/schema/code_page/data/ from the converters of the installed ICU (Debian: libicu-dev).

single-byte.txt  a line a page: its CCSID, then the UTF-16 unit of each byte in hex, FFFF where there is none
double-N.gz      the text of each pair of bytes from 4040 to FEFF, a line a pair, empty where there is none
"""

import ctypes
import ctypes.util
import gzip
import re
import sys
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parent.parent / "src/schema/code_page/data"
# The CCSID of each double-byte set, and the mixed page that ICU holds it in.
DOUBLE_BYTE = {4396: 930, 834: 933, 837: 935, 835: 937, 4930: 1364, 9027: 1371, 4933: 1388, 16684: 1399}
# Codes that IBM added to a page later turn up under its old CCSID, and JTOpen, IBM's own library, reads them there.
SUCCESSOR = {420: 16804, 424: 12712, 930: 1390, 939: 1399, 933: 1364, 935: 1388}
SHIFT_OUT, SHIFT_IN = b"\x0e", b"\x0f"


class Icu:
    """The few functions of ICU's C interface that are needed here."""

    def __init__(self) -> None:
        name = ctypes.util.find_library("icuuc")
        if name is None:
            sys.exit("ICU is not installed: apt-get install libicu-dev")
        self.library = ctypes.CDLL(name)
        self.version = name.rsplit(".", 1)[1]
        self.converters: dict[str, ctypes.c_void_p] = {}

    def function(self, name: str, result: type = ctypes.c_int) -> Any:
        function = getattr(self.library, f"{name}_{self.version}")
        function.restype = result
        return function

    def ibm_pages(self) -> dict[int, str]:
        names = (
            self.function("ucnv_getAvailableName", ctypes.c_char_p)(index).decode()
            for index in range(self.function("ucnv_countAvailable")())
        )
        return {int(match[1]): name for name in names if (match := re.fullmatch(r"ibm-(\d+)_\w+-\d+", name))}

    def converter(self, name: str) -> ctypes.c_void_p:
        if name not in self.converters:
            status = ctypes.byref(ctypes.c_int(0))
            converter = ctypes.c_void_p(self.function("ucnv_open", ctypes.c_void_p)(name.encode(), status))
            stop = self.function("UCNV_TO_U_CALLBACK_STOP")
            self.function("ucnv_setToUCallBack")(converter, stop, None, None, None, status)
            self.converters[name] = converter
        return self.converters[name]

    def decode(self, name: str, data: bytes) -> str:
        """The text of these bytes, or nothing if they have none."""
        status = ctypes.c_int(0)
        units = ctypes.create_string_buffer(32)
        count = self.function("ucnv_toUChars")(self.converter(name), units, 16, data, len(data), ctypes.byref(status))
        return "" if status.value > 0 else units.raw[: 2 * count].decode(f"utf-16-{sys.byteorder[0]}e")


def main() -> None:
    icu = Icu()
    pages = {ccsid: name for ccsid, name in sorted(icu.ibm_pages().items()) if icu.decode(name, b"\xf0\xf1") == "01"}

    def decode(ccsid: int, data: bytes) -> str:
        if data in (SHIFT_OUT, SHIFT_IN):  # Control characters, where a mixed page's single bytes stand alone.
            return data.decode()
        return icu.decode(pages[ccsid], data) or icu.decode(pages[SUCCESSOR.get(ccsid, ccsid)], data)

    with (DATA / "single-byte.txt").open("w") as out:
        for ccsid in pages:
            units = (ord(decode(ccsid, bytes([byte])) or "\uffff") for byte in range(256))
            print(ccsid, *(f"{unit:04X}" for unit in units), file=out)
    for ccsid, mixed in DOUBLE_BYTE.items():
        pairs = (SHIFT_OUT + pair.to_bytes(2, "big") + SHIFT_IN for pair in range(0x4040, 0xFF00))
        text = "\n".join(decode(mixed, pair) for pair in pairs)
        (DATA / f"double-{ccsid}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    print(f"ICU {icu.version}: {len(pages)} single-byte pages, {len(DOUBLE_BYTE)} double-byte sets")


if __name__ == "__main__":
    main()
