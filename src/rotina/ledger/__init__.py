"""All SQL: the schema, its migrations, and one named function per transition.

The same statements run on SQLite and PostgreSQL. Functions that change something expect to be called
inside `Database.write()`.
"""
