"""Facts, series, runs, alerts, models and the outbox."""

from alembic import op

revision = "0001"
down_revision = None

SCHEMA = """
create table store (
    singleton boolean primary key default true check (singleton),
    step integer,
    probe_round integer,
    settled_revision bigint not null default 0,  -- the newest row ever moved from bins to days
    purged_until timestamptz not null default 'epoch'  -- raw samples up to here may be gone
);
insert into store default values;

create table offsets (
    topic text,
    partition integer,
    next_offset bigint,  -- null until a batch is stored
    caught_up_at timestamptz not null default 'epoch',
    primary key (topic, partition)
);

create table rejected (
    id bigint generated always as identity primary key,
    topic text not null,
    partition integer,
    "offset" bigint,
    arrived_at timestamptz not null,
    reason text not null,
    value bytea
);
create index on rejected (arrived_at);

-- What was said of a link, node or booking: `time` is when it held, `learnt_at` when it arrived.
create table facts (
    id bigint generated always as identity primary key,
    kind text not null,
    name text not null,
    time timestamptz not null,
    learnt_at timestamptz not null,
    fields jsonb not null
);

create table series (
    id integer generated always as identity primary key,
    digest bytea not null unique,  -- of measure and key, which can be too long to index
    measure text not null,
    key text[] not null,
    topic text not null  -- where it was first seen
);

-- One row per ingested batch and measure; see graphstore.series.measures for the packing.
create table inbox (
    id bigint generated always as identity primary key,
    measure text not null,
    first_time timestamptz not null,
    last_time timestamptz not null,
    folded_at timestamptz,
    samples bytea not null
);
alter table inbox alter samples set storage external;
create index on inbox (id) where folded_at is null;
create index on inbox (measure, last_time);

-- Recent values, one bin of many series a row. They apply to `days` in order of revision.
create table bins (
    revision bigint generated always as identity primary key,
    measure text not null,
    time timestamptz not null,
    effect text not null check (effect in ('replace', 'add', 'fill')),
    series integer[] not null,
    vals double precision[] not null
);
create index on bins (time);

-- Settled values, one UTC day of one series a row. NaN is a gap.
create table days (
    day timestamptz,
    series integer references series,
    vals real[] not null,
    primary key (day, series)
);

create table lease (
    singleton boolean primary key default true check (singleton),
    holder text,
    epoch bigint not null default 0,
    expires_at timestamptz not null default 'epoch',
    seq bigint not null default 0  -- the last one given to a message
);
insert into lease default values;

create table runs (
    job text,
    boundary timestamptz,
    degraded boolean not null,
    primary key (job, boundary)
);

create table job_states (
    job text primary key,
    state jsonb not null
);

create table outbox (
    seq bigint primary key,
    stream text not null,
    key text,
    body bytea not null
);
alter table outbox alter body set storage external;
create index on outbox (seq) where stream = 'alerts';

create table alerts (
    identity text,
    started_at timestamptz,
    alert text not null,
    severity text not null,
    labels jsonb not null,
    summary text not null,
    evidence jsonb not null,
    calm_since timestamptz,
    resolved_at timestamptz,
    primary key (identity, started_at)
);
create unique index on alerts (identity) where resolved_at is null;

create table models (
    kind text,
    version integer,
    boundary timestamptz not null,
    reason text not null,
    history integer not null,  -- seconds of it when training began
    status text not null default 'training'
        check (status in ('training', 'promoted', 'rejected', 'failed')),
    serving boolean not null default false,
    pinned boolean not null default false,
    trained_until timestamptz,
    report jsonb not null default '{}',
    weights bytea,
    primary key (kind, version)
);
create unique index on models (kind) where serving;

-- vals is little-endian float32 [point, baseline and each quantile; bin; link].
create table forecasts (
    start timestamptz primary key,
    model text not null,
    links text[] not null,
    bins integer not null,
    kept boolean not null,  -- one that is not kept goes when the next arrives
    vals bytea not null
);
alter table forecasts alter vals set storage external;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
