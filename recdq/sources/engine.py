"""DuckDB, held to this process's share of the machine and kept off the disk and the network."""

import duckdb

from recdq.runtime.machine import cores, free_memory


def database(threads: int | None = None) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "threads": threads or cores(),
            "memory_limit": f"{max(free_memory() // 2, 2**28)}B",
            "temp_directory": "",  # spilling would leave users' rows in the working folder
        }
    )
    return connection.execute("SET enable_progress_bar = false")
