"""Views for Grafana and other SQL clients, and the two tables of links and loads behind them."""

from alembic import op

revision = "0003"
down_revision = "0002"

SCHEMA = """
-- The scheduler keeps these two current; see linkcast.jobs.mirror.
create table links (
    place integer primary key,
    link text not null,
    src text,
    dst text,
    interface text,
    circuit text,
    role text,
    up boolean,
    capacity_bps double precision,
    limit_bps double precision
);

create table link_loads (
    time timestamptz primary key,
    bps real[] not null  -- by links.place; NaN is a gap
);
alter table link_loads alter bps set storage external;

create view report_links as
select link, src, dst, interface, circuit, role, up, capacity_bps, limit_bps from links;

create view report_loads as
select time, link, value::float8 as bps, value / capacity_bps as utilization
from link_loads, unnest(bps) with ordinality as v (value, place) join links using (place)
where value <> 'NaN';

-- Postgres cannot cast bytes to a float. NaN becomes null.
create function unpack_real(packed bytea) returns double precision
language sql immutable strict parallel safe
return case when get_byte(packed, 3) < 127 then
    (1 + (get_byte(packed, 0) | (get_byte(packed, 1) << 8) | ((get_byte(packed, 2) & 127) << 16))
        / 8388608::float8)
    * 2::float8 ^ (2 * get_byte(packed, 3) + (get_byte(packed, 2) >> 7) - 127)
end;

create view report_forecast as
select start + bin * make_interval(secs => step) as time, link, model,
    round(unpack_real(substr(vals, first, 4))) as bps,
    round(unpack_real(substr(vals, first + 2 * layer, 4))) as q10_bps,
    round(unpack_real(substr(vals, first + 4 * layer, 4))) as q90_bps,
    round(unpack_real(substr(vals, first + 5 * layer, 4))) as q99_bps
from store,
    -- Appending nothing reads the values from disk once, not for each row.
    (select start, model, links, bins, vals || '' as vals, cardinality(links) as width
     from forecasts where start = (select max(start) from forecasts) offset 0) as latest,
    unnest(links) with ordinality as l (link, place),
    generate_series(0, bins - 1) as bin,
    lateral (select 4 * (bin * width + place::integer) - 3, 4 * bins * width) as p (first, layer);

create view report_alerts as
select started_at, resolved_at, alert, severity, labels->>'link' as link,
    labels->>'device' as device, summary, labels, evidence
from alerts;

create view report_maintenance as
select name as id, to_timestamp((fields->>'start')::float8) as starts_at,
    to_timestamp((fields->>'end')::float8) as ends_at, fields - 'start' - 'end' as change,
    (select state->'latest'->name->>'verdict' from job_states where job = 'verdicts') as verdict
from (
    select distinct on (name) name, fields from facts where kind = 'booking'
    order by name, time desc, learnt_at desc, id desc
) as latest
where not fields @> '{"cancelled": true}';

create view report_scores as
select past.* from job_states, jsonb_to_recordset(state->'history') as past (
    time timestamptz, p90_ape float8, p90_under float8, p90_over float8, coverage float8,
    baseline_p90_ape float8, drift boolean
) where job = 'score';

create view report_models as
select kind || '-' || version as model, boundary as began_at, reason, status, serving, pinned,
    (report->'validation'->>'error')::float8 as held_out_error
from models;

create view report_rejected as select arrived_at, topic, reason from rejected;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
