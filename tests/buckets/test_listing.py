import time

import pytest

from recdq.sources.buckets import connect, list_objects
from tests.s3 import bucket, s3_server  # noqa: F401


@pytest.mark.parametrize("ending", ["", "/*.csv", "/a.csv"])
def test_a_listing_gives_each_object_s_size_and_time(bucket, ending):  # noqa: F811
    log = f"s3://{bucket}/log{ending}"
    filesystem, before = connect(log), time.time_ns()
    with filesystem.open_output_stream(f"{bucket}/log/a.csv") as stream:
        stream.write(b"12345")
    root, objects, _ = list_objects(log, filesystem)
    assert (root, [*objects]) == (f"s3://{bucket}/log", ["a.csv"])
    size, changed_at = objects["a.csv"]
    assert size == 5
    assert before - 10**9 <= changed_at <= time.time_ns()  # S3 counts whole seconds
