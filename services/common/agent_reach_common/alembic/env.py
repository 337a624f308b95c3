"""Alembic's entry point. Each service has its own history, so they can share a database."""

from alembic import context

attributes = context.config.attributes
context.configure(
    connection=attributes["connection"], version_table=f"{attributes['service']}_schema_version"
)
context.run_migrations()
