"""Print the seconds in which pyarrow alone reads a folder's files, a file to a core.

    floors.py FOLDER

FOLDER is local, or an `s3://` URL at AWS_ENDPOINT_URL if that is set.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import pyarrow.fs
import pyarrow.json
import pyarrow.parquet as pq


def read(disk, path):
    if path.endswith(".parquet"):
        pq.ParquetFile(disk.open_input_file(path)).read(use_threads=False)
    elif path.endswith(".arrow"):
        pa.ipc.open_stream(disk.open_input_stream(path, buffer_size=8 << 20)).read_all()
    else:
        stream = disk.open_input_stream(path, buffer_size=8 << 20)
        if ".jsonl" in path:
            pa.json.read_json(stream, pa.json.ReadOptions(use_threads=False, block_size=4 << 20))
        while stream.read_buffer(1 << 20).size:
            pass


if __name__ == "__main__":
    [folder], start = sys.argv[1:], time.perf_counter()
    disk = pa.fs.LocalFileSystem()
    if folder.startswith("s3://"):
        disk = pa.fs.S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"))
    files = disk.get_file_info(pa.fs.FileSelector(folder.removeprefix("s3://")))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(partial(read, disk), [file.path for file in files]))
    print(time.perf_counter() - start)
