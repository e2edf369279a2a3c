"""Views for Grafana and other SQL clients, and the two tables that tell them about links."""

from alembic import op

revision = "0003"
down_revision = "0002"

SCHEMA = """
-- Names are matched in Python. The scheduler keeps the outcome here, so SQL need not do it again.
create table links (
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

create table link_series (
    link text not null,
    series integer not null,
    rank integer not null  -- in each bin, the lowest that has a value counts
);

create view report_links as table links;

create view report_loads as
with stored as not materialized (
    select series, day, day + (bin - 1) * make_interval(secs => step) as time, value,
        2 as effect, 0 as turn
    from store, days, unnest(vals) with ordinality as v (value, bin)
    where value <> 'NaN'
    union all
    select v.series, date_trunc('day', time, 'UTC'), time, value,
        case effect when 'replace' then 1 else 3 end,
        case effect when 'replace' then -revision else revision end
    from bins, unnest(bins.series, vals) as v (series, value)
    where measure in (select measure from series where id in (select series from link_series))
), current as not materialized (
    -- The last replacement, or else what has settled, or else the first value to fill the gap.
    select distinct on (link, day, time, rank) link, day, time, rank, measure, value
    from link_series join series on id = series join stored using (series)
    order by link, day, time, rank, effect, turn
)
select distinct on (link, day, time) time, link, bps, bps / capacity_bps as utilization, day
from current join links using (link), lateral (
    select value * case
        when strpos(measure, 'octets') > 0 then 8
        when strpos(measure, 'utilization') > 0 then capacity_bps
        else 1
    end
) as scaled (bps)
where bps <> 'NaN'
order by link, day, time, rank;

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
    lateral (select 4 * (bin * width + place::integer - 1) + 1, 4 * bins * width) as p (first, layer);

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
