"""Opens the ledger and brings it up to this release's schema."""

import os
from collections.abc import Mapping

from rotina.home import Home
from rotina.ledger.database import Database
from rotina.model.errors import LedgerError

MIGRATIONS = os.path.join(os.path.dirname(__file__), "migrations")


def open_ledger(home: Home, environment: Mapping[str, str] = os.environ) -> Database:
    home.create()
    database: Database
    if url := environment.get("ROTINA_DATABASE_URL") or _remembered_url(home):
        from rotina.ledger.postgres import open_postgres

        database = open_postgres(home, url)
    else:
        from rotina.ledger.sqlite import open_sqlite

        database = open_sqlite(home)
    migrate(database, home)
    return database


def _remembered_url(home: Home) -> str | None:
    if not os.path.lexists(home.team_file):
        return None
    from rotina.ledger.membership import recall

    return recall(home).url


def migrate(database: Database, home: Home, folder: str = MIGRATIONS) -> None:
    found, wanted = database.version(), len(_scripts(folder))
    if found > wanted:
        raise LedgerError(
            f"The ledger has format {found}, and this release of Rotina knows formats up to {wanted}. "
            "Upgrade Rotina; the ledger was left untouched."
        )
    if found < wanted:
        if found:
            os.makedirs(home.path("backups"), 0o700, exist_ok=True)
            database.back_up(home.path("backups", f"ledger-format-{found}.db"))
        apply_migrations(database, folder)


def apply_migrations(database: Database, folder: str = MIGRATIONS, up_to: int | None = None) -> None:
    """All pending migrations in one transaction. A statement ends at a semicolon that ends its line."""
    scripts = _scripts(folder)[:up_to]
    with database.write():
        for script in scripts[database.version() :]:
            with open(os.path.join(folder, script), encoding="utf-8") as file:
                statements = file.read().format(**database.column_types).split(";\n")
            for statement in filter(str.strip, statements):
                database.execute(statement)
        database.set_version(len(scripts))


def _scripts(folder: str) -> list[str]:
    return sorted(name for name in os.listdir(folder) if name.endswith(".sql"))
