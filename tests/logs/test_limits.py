"""Input past a limit is refused by a process that has little memory and little time."""

import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import pandas as pd
import pytest

from recdq.events import read_events
from recdq.settings import load_settings
from recdq.sources.blocks import LONGEST_ROW

SPARE_BYTES, CPU_SECONDS = 2**29, 20
# The caps are set once a small log has been read, so they hold the refusals and not the imports.
CAPPED = f"""
import json, resource, sys, time, psutil
from recdq.errors import InputError
from recdq.events import read_events
from recdq.settings import load_settings

for small in ("small.csv", "small.json", "small.xlsx"):
    read_events(load_settings(log=small))
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + {SPARE_BYTES},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + {CPU_SECONDS},) * 2)
for name in sys.argv[1:]:
    try:
        read_events(load_settings(name) if name.endswith(".yaml") else load_settings(log=name))
    except InputError as error:
        print(json.dumps([name, str(error)]))
"""


def bomb(start, piece):
    """Four gigabytes, once unpacked."""
    return gzip.compress(start) + gzip.compress(piece * (2**22 // len(piece))) * 1024


def archive(members, method=zipfile.ZIP_DEFLATED, claims=None):
    """`claims` are the sizes that its index states, packed and unpacked."""
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as packed:
        for name, member in members.items():
            packed.writestr(name, member)
        if claims:
            packed.infolist()[-1].compress_size, packed.infolist()[-1].file_size = claims
    return content.getvalue()


def with_sheet(rows, name="xl/worksheets/sheet1.xml", **options):
    with zipfile.ZipFile("small.xlsx") as book:
        members = {each: book.read(each) for each in book.namelist()}
    sheet = members.pop("xl/worksheets/sheet1.xml")
    members |= {
        "xl/worksheets/sheet1.xml": sheet,
        name: sheet.replace(b"</sheetData>", rows + b"</sheetData>"),
    }
    return archive(members, **options)


def greedy_xz():
    """Its header asks for a dictionary of 1.5 GiB."""
    content = bytearray(lzma.compress(b"user,item\n1,2\n"))
    content[16] = 37
    content[20:24] = zlib.crc32(content[12:20]).to_bytes(4, "little")
    return content


def laughs():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["l0: &l0 ha", *levels]).encode()


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_refusals_are_quick_and_small():
    datasets = {"datasets": {f"d{n}": {} for n in range(201)}}
    Path("small.csv").write_text("user,item,time\n1,2,15/06/2011\n")
    Path("small.json").write_text('[{"user": 1, "item": 2}]')
    pd.DataFrame({"user": [1], "item": [2]}).to_excel("small.xlsx", index=False)
    rows = b"user,item,note\n" + (b"1,2," + b"x" * 1019 + b"\n") * 2**16
    cases = {
        "rows.csv.gz": (bomb(rows[:15], b"1,2,3\n"), "over 500 times its size"),
        "rows.csv.xz": (lzma.compress(rows, preset=0) * 64, "over 500 times its size"),
        "greedy.csv.xz": (greedy_xz(), "Memory usage limit"),
        "rows.zip": (archive({"a.csv": b"1,2\n" * 2**24}), "over 500 times its size"),
        "many.zip": (archive({f"{n}.csv": b"" for n in range(10_001)}), "more than 10,000 files"),
        "index.zip": (archive({f"{n:060000}": b"" for n in range(80)}), "more than 10,000 files"),
        "bzip2.zip": (archive({"a.csv": b"1,2"}, zipfile.ZIP_BZIP2), "not packed with Deflate"),
        "cells.xlsx": (with_sheet(b"<row/>" * 2**23), "times its size"),
        "far.xlsx": (
            with_sheet(b'<row r="999999999"><c r="XFD999999999"/></row>'),
            "1,048,576 rows",
        ),
        "texts.xlsx": (
            with_sheet(os.urandom(2**20), "xl/sharedStrings.xml", claims=(2**20, 2**26 + 1)),
            "64 MiB of texts",
        ),
        "row.json.gz": (bomb(b'[{"user": [', b"1,\n"), "a row of over 4 MiB"),
        "row.csv.gz": (bomb(b"user,item\n1,", b"x"), "a row of over 4 MiB"),
        "header.csv.gz": (bomb(b"", b"user,"), "a row of over 4 MiB"),
        "quote.csv.gz": (bomb(b'user,item\n1,"', b"2,3\n"), "never closed"),
        "row.dat.gz": (bomb(b"1::2::3\n1::", b"9"), "a row of over 4 MiB"),
        "row.jsonl.gz": (bomb(b'{"user": 1, "item": 2}\n{"user": "', b"x"), "a row of over 4 MiB"),
        "zeros.csv.gz": (bomb(b"", b"\0"), "neither text nor Parquet"),
        "wide.csv": (b"user,item" + b",x" * 10**6 + b"\n", "more than 5,000 columns"),
        "deep.jsonl": (b'{"a":' * 10**5 + b"1" + b"}" * 10**5 + b"\n", "not JSON Lines"),
        "long.yaml": (b"# settings\n" * 10**5, "over 256 KiB"),
        "laughs.yaml": (laughs(), "more than 50,000 values"),
        "deep.yaml": (b"[" * 10**5, "20 levels"),
        "loop.yaml": (b"a: &a [*a]", "20 levels"),
        "many.yaml": (json.dumps(datasets).encode(), "more than 200 datasets"),
        "slices.yaml": (b"drift: {slices: [" + b"a," * 10**4 + b"]}", "at most 5"),
    }
    for name, (content, _) in cases.items():
        Path(name).write_bytes(content)
    done = subprocess.run([sys.executable, "-c", CAPPED, *cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    said = dict(map(json.loads, done.stdout.splitlines()))
    assert {name: says for name, (_, says) in cases.items() if says not in said[name]} == {}
    assert max(map(len, said.values())) < 500


@pytest.mark.parametrize("review", ["x", "x\n"])
def test_a_row_just_under_the_limit_is_read(review):
    review *= (LONGEST_ROW - 100) // len(review)
    Path("log.csv").write_text(f'user,item,review\n1,a,"{review}"\n2,b,"{review}"\n3,c,\n')
    assert read_events(load_settings(log="log.csv")).item_ids.to_pylist() == ["a", "b", "c"]
