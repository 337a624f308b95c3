"""Durable writes beside reads, on both databases."""

import itertools
import sqlite3

import asyncpg

from benchmarks.measuring import medians_ms, rates
from benchmarks.stage import calling, capability

IN_FLIGHT = 64


async def postgres_commit(stage):
    """One durable row through the bare driver."""
    connection = await asyncpg.connect(await stage.postgres.new_database())
    stage.push_async_callback(connection.close)
    await connection.execute("CREATE TABLE rows (id bigint PRIMARY KEY)")
    ids = itertools.count()
    return lambda: connection.execute("INSERT INTO rows VALUES ($1)", next(ids))


async def sqlite_commit(stage):
    connection = sqlite3.connect(stage.folder / "commits.db", isolation_level=None)
    stage.callback(connection.close)
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    connection.execute("CREATE TABLE rows (id INTEGER PRIMARY KEY)")

    async def commit():
        connection.execute("INSERT INTO rows VALUES (NULL)")

    return commit


async def run(stage, report):
    documents = [
        capability("order.query", f"{stage.backend}/orders"),
        capability("order.confirm", f"{stage.backend}/orders", "POST"),
    ]
    for database, bare_commit in (("PostgreSQL", postgres_commit), ("SQLite", sqlite_commit)):
        _, _, client = await stage.mesh(documents, on_sqlite=database == "SQLite")
        calls = {"read": calling(client, "order.query"), "write": calling(client, "order.confirm")}

        report.section(f"Writes on {database}")
        rate = await rates(calls, IN_FLIGHT)
        for name, value in rate.items():
            report.figure(f"{name}s with {IN_FLIGHT} in flight", value, "calls/s")
        report.target(
            f"writes / reads, {database}", rate["write"] / rate["read"], "x", at_least=0.5
        )

        median = await medians_ms(calls | {"commit": await bare_commit(stage)}, 1000)
        for name, value in median.items():
            report.figure(f"one {name}: median", value, "ms")
        added = (median["write"] - median["read"]) / median["commit"]
        report.target(f"commits' time added by a write, {database}", added, "x", at_most=2)
