-- A period is days since 1970 for dates, else the year or day number; for undated totals, the day of the load.
-- The segment of everyone is ''. A null count is a blank cell.
create table counts (
    source varchar, experiment varchar, metric varchar, segment varchar, variant varchar, period bigint,
    visitors double, total double, per double, squares double
);

-- How many users came to have each value in a period; negative when they moved on from it.
create table frequencies (
    source varchar, experiment varchar, metric varchar, segment varchar, variant varchar, period bigint,
    value double, partner double, users double
);

create table metrics (
    source varchar, experiment varchar, position integer, metric varchar, kind varchar, per varchar,
    covariate varchar, cumulative boolean, per_user boolean, by_exposure boolean, window_days integer
);

-- `snapshots`: undated totals that were stored as running totals, one for each report day.
create table feeds (source varchar, experiment varchar, calendar varchar, snapshots boolean, crossovers bigint);

create table first_loads (experiment varchar, period bigint);

-- The sources that can be read from a later day on, while their settings stay the same.
create table incremental_sources (source varchar, settings varchar);

create table past_verdicts (experiment varchar, variant varchar, verdict varchar, period bigint);

create table report_days (day date, by_backfill boolean);

create table news (edition integer, day date, experiment varchar, topic varchar, value varchar, quiet boolean);

-- A digest tells what is new after edition `since`. `through` is null until it has been delivered.
create table deliveries (day date, recipient varchar, since integer, through integer);
