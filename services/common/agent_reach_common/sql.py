"""One way to run a transaction, on SQLite and on PostgreSQL."""

import asyncio
import json
import logging
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Final, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from agent_reach.codes import Code
from agent_reach.errors import ReachError
from agent_reach_common.settings import Settings

T = TypeVar("T")
Work = Callable[[sa.Connection], T]

# SQLite numbers rows by itself only for a column of exactly this type.
SERIAL: Final = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

_TIMEOUT_S: Final = 10
_MIGRATION_LOCK: Final = 0x4147_454E_5452  # any number that other programs are unlikely to use

log = logging.getLogger(__name__)


class Database(ABC):
    """A service's tables. They are migrated on first use, so it can start while they are down."""

    def __init__(self, service: str, migrations: Path) -> None:
        self._service = service
        self._migrations = migrations
        self._migrated = False
        self._migrating = asyncio.Lock()

    async def prepare(self) -> None:
        """Migrate now, if the database is up."""
        try:
            await self.read(lambda _: None)
        except ReachError as error:
            log.warning("%s", error.message)

    async def write(self, work: Work[T]) -> T:
        """Run `work` in one durable transaction. After UNAVAILABLE it may or may not be stored."""
        return await self._guarded(work, read_only=False)

    async def read(self, work: Work[T]) -> T:
        return await self._guarded(work, read_only=True)

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _run(self, work: Work[T], *, read_only: bool) -> T: ...

    async def _guarded(self, work: Work[T], *, read_only: bool) -> T:
        try:
            if not self._migrated:
                async with self._migrating:
                    if not self._migrated:
                        await self._run(self._migrate, read_only=False)
                        self._migrated = True
            return await self._run(work, read_only=read_only)
        except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
            raise self._unavailable(getattr(error, "orig", None) or error) from error

    def _unavailable(self, cause: BaseException) -> ReachError:
        reason = str(cause).partition("\n")[0] or type(cause).__name__
        return ReachError(Code.UNAVAILABLE, f"The {self._service}'s database failed: {reason}")

    def _migrate(self, connection: sa.Connection) -> None:
        from alembic import command
        from alembic.config import Config

        if connection.dialect.name == "postgresql":  # replicas may start together
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = Config(attributes={"connection": connection, "service": self._service})
        for option, value in (
            ("script_location", Path(__file__).parent / "alembic"),
            ("version_locations", self._migrations),
            ("path_separator", "newline"),
        ):
            config.set_main_option(option, str(value).replace("%", "%%"))
        command.upgrade(config, "head")


def open_database(service: str, settings: Settings, migrations: Path) -> Database:
    if not settings.database_url:
        return _Sqlite(service, migrations, settings.data_dir / f"{service}.db")
    scheme, _, rest = settings.database_url.partition("://")
    if scheme == "sqlite":
        return _Sqlite(service, migrations, Path(rest.removeprefix("/")))
    if scheme.partition("+")[0] in ("postgres", "postgresql"):
        return _Postgres(service, migrations, f"postgresql://{rest}")
    raise ReachError(Code.BAD_REQUEST, "--database-url starts with postgresql:// or sqlite:///.")


def insert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has the `on_conflict_...` methods."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)  # type: ignore[no-any-return]


def integers(connection: sa.Connection, values: Sequence[int]) -> sa.Select[Any]:
    """A row for each value, from one parameter: binding them one by one is far slower."""
    text = sa.literal(json.dumps(values), sa.Text)
    if connection.dialect.name == "sqlite":
        rows = sa.func.json_each(text).table_valued("value")
    else:
        rows = sa.func.json_array_elements_text(sa.cast(text, sa.JSON)).table_valued("value")
    return sa.select(sa.cast(rows.c.value, sa.BigInteger))


def connect_sqlite(path: Path) -> sqlite3.Connection:
    """A connection that syncs every commit, and begins no transaction by itself."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    connection = sqlite3.connect(path, _TIMEOUT_S, isolation_level=None, check_same_thread=False)
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;")
    return connection


class _Sqlite(Database):
    def __init__(self, service: str, migrations: Path, path: Path) -> None:
        super().__init__(service, migrations)
        self._engine = sa.create_engine(
            "sqlite://",
            creator=lambda: connect_sqlite(path),
            poolclass=sa.QueuePool,
            hide_parameters=True,
        )
        self._writer = ThreadPoolExecutor(1, f"{service}-writer")
        self._readers = ThreadPoolExecutor(2, f"{service}-reader")

    async def close(self) -> None:
        for threads in (self._writer, self._readers):
            await asyncio.to_thread(threads.shutdown)
        self._engine.dispose()

    async def _run(self, work: Work[T], *, read_only: bool) -> T:
        def transact() -> T:
            with self._engine.begin() as connection:
                connection.exec_driver_sql("BEGIN" if read_only else "BEGIN IMMEDIATE")
                return work(connection)

        threads = self._readers if read_only else self._writer
        return await asyncio.get_running_loop().run_in_executor(threads, transact)


class _Postgres(Database):
    def __init__(self, service: str, migrations: Path, url: str) -> None:
        import asyncpg
        from sqlalchemy.ext.asyncio import create_async_engine

        super().__init__(service, migrations)
        self._driver_errors = (asyncpg.PostgresError, asyncpg.InterfaceError)

        async def connect() -> Any:
            # The driver reads the URL itself, so every libpq parameter works, `sslmode` too.
            return await asyncpg.connect(url, timeout=_TIMEOUT_S, command_timeout=_TIMEOUT_S)

        self._engine = create_async_engine(
            "postgresql+asyncpg://", async_creator=connect, hide_parameters=True
        )

    async def close(self) -> None:
        await self._engine.dispose()

    async def _run(self, work: Work[T], *, read_only: bool) -> T:
        try:
            async with self._engine.begin() as connection:
                return await connection.run_sync(work)
        except self._driver_errors as error:  # SQLAlchemy does not wrap those met in connecting
            raise self._unavailable(error) from error
