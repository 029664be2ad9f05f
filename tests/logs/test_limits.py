"""Input past a limit is refused by a process that has little memory and little time."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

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

read_events(load_settings(log="small.csv"))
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


def laughs():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["l0: &l0 ha", *levels]).encode()


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_refusals_are_quick_and_small():
    datasets = {"datasets": {f"d{n}": {} for n in range(201)}}
    cases = {
        "row.csv.gz": (bomb(b"user,item\n1,", b"x"), "a row of over 4 MiB"),
        "header.csv.gz": (bomb(b"", b"user,"), "a row of over 4 MiB"),
        "quote.csv.gz": (bomb(b'user,item\n1,"', b"2,3\n"), "never closed"),
        "row.dat.gz": (bomb(b"1::2::3\n1::", b"9"), "a row of over 4 MiB"),
        "row.jsonl.gz": (bomb(b'{"user": 1, "item": 2}\n{"user": "', b"x"), "a row of over 4 MiB"),
        "zeros.csv.gz": (bomb(b"", b"\0"), "neither UTF-8 text nor Parquet"),
        "wide.csv": (b"user,item" + b",x" * 10**6 + b"\n", "more than 5,000 columns"),
        "deep.jsonl": (b'{"a":' * 10**5 + b"1" + b"}" * 10**5 + b"\n", "not JSON Lines"),
        "long.yaml": (b"# settings\n" * 10**5, "over 256 KiB"),
        "laughs.yaml": (laughs(), "more than 50,000 values"),
        "deep.yaml": (b"[" * 10**5, "20 levels"),
        "loop.yaml": (b"a: &a [*a]", "20 levels"),
        "many.yaml": (json.dumps(datasets).encode(), "more than 200 datasets"),
        "slices.yaml": (b"drift: {slices: [" + b"a," * 10**4 + b"]}", "at most 5"),
    }
    Path("small.csv").write_text("user,item,time\n1,2,15/06/2011\n")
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
