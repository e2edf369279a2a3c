"""The ids that Kafka gave each topic, by which a recreated one is recognised."""

from alembic import op

revision = "0002"
down_revision = "0001"

SCHEMA = """
create table topic_ids (
    topic text,
    id text,
    primary key (topic, id)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
