"""When a schedule is due."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from trimtab.model.validation import InvalidSpec
from trimtab.ray.cronjob.schedule import latest, parse


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


CREATED = at("2026-01-01T00:00:30Z")


def runs(text, zone, start, count):
    """As that zone's clocks show them."""
    schedule, moment, shown = parse(text, zone, CREATED), at(start), []
    for _ in range(count):
        moment = schedule.after(moment)
        shown.append(datetime.fromtimestamp(moment, ZoneInfo(zone)).strftime("%m-%d %H:%M%z"))
    return shown


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("*/20 * * * *", ["01-01 00:20", "01-01 00:40", "01-01 01:00"]),
        (" 5/30\t1  ? * * ", ["01-01 01:05", "01-01 01:35", "01-02 01:05"]),
        ("0 0 * * MON-tue", ["01-05 00:00", "01-06 00:00", "01-12 00:00"]),
        ("0 0 6 * 1", ["01-05 00:00", "01-06 00:00", "01-12 00:00"]),
        ("0 0 1-31 * 1", ["01-02 00:00", "01-03 00:00"]),
        ("0 9-9 * * *", ["01-01 09:00", "01-02 09:00"]),
        ("09-9/5,1-11/10 0 * * Mon-mon", ["01-05 00:01", "01-05 00:09", "01-05 00:11", "01-12 00:01"]),
        ("59/15 0 * * *", ["01-01 00:59", "01-02 00:59"]),
        ("0 0 31 * *", ["01-31 00:00", "03-31 00:00"]),
        ("0 0 29 2 *", ["02-29 00:00", "02-29 00:00"]),
        ("@weekly", ["01-04 00:00", "01-11 00:00"]),
        ("@every 1h30m", ["01-01 01:30", "01-01 03:00"]),
    ],
)
def test_a_schedule_reads_as_in_cron(text, expected):
    assert runs(text, "UTC", "2026-01-01T00:00:30Z", len(expected)) == [f"{each}+0000" for each in expected]


@pytest.mark.parametrize(
    ("zone", "text", "start", "expected"),
    [
        ("Europe/Paris", "30 2 * * *", "03-28T12", ["03-29 03:00+0200", "03-30 02:30+0200"]),
        ("Europe/Paris", "30 2 * * *", "10-24T12", ["10-25 02:30+0200", "10-26 02:30+0100"]),
        ("Europe/Paris", "0,30 2,3 * * *", "03-28T12", ["03-29 03:00+0200", "03-29 03:30+0200"]),
        ("Europe/Paris", "0 3 * * *", "10-24T12", ["10-25 03:00+0100", "10-26 03:00+0100"]),
        ("Europe/Paris", "30 * * * *", "03-29T00", ["03-29 01:30+0100", "03-29 03:30+0200"]),
        ("Europe/Paris", "30 * * * *", "10-25T00", ["10-25 02:30+0200", "10-25 02:30+0100"]),
        ("Europe/Paris", "30 2 25 10,11 *", "01-01T00", ["10-25 02:30+0200", "11-25 02:30+0100"]),
        ("Europe/Paris", "30 2 29 3 *", "01-01T00", ["03-29 03:00+0200", "03-29 02:30+0200"]),
        ("America/New_York", "0 2 * * *", "03-07T12", ["03-08 03:00-0400", "03-09 02:00-0400"]),
        ("America/New_York", "0 1 * * *", "10-31T12", ["11-01 01:00-0400", "11-02 01:00-0500"]),
        ("America/Santiago", "@daily", "09-05T12", ["09-06 01:00-0300", "09-07 00:00-0300"]),
        ("America/Santiago", "30 23 * * *", "04-04T12", ["04-04 23:30-0300", "04-05 23:30-0400"]),
        ("Australia/Lord_Howe", "15 2 * * *", "10-03T00", ["10-04 02:30+1100", "10-05 02:15+1100"]),
        ("Australia/Lord_Howe", "45 1 * * *", "04-04T00", ["04-05 01:45+1100", "04-06 01:45+1030"]),
        ("Asia/Kathmandu", "@daily", "03-28T12", ["03-29 00:00+0545", "03-30 00:00+0545"]),
    ],
)
def test_a_change_of_the_clocks_neither_doubles_nor_loses_a_run(zone, text, start, expected):
    assert runs(text, zone, f"2026-{start}:00Z", 2) == expected


def test_a_leader_that_starts_in_the_repeated_hour_does_not_run_it_again():
    assert runs("30 2 * * *", "Europe/Paris", "2026-10-25T02:10+01:00", 1) == ["10-26 02:30+0100"]


@pytest.mark.parametrize(
    ("text", "now", "expected"),
    [
        ("* * * * *", "2026-01-01T00:00:59Z", None),
        ("* * * * *", "2026-01-01T00:01:00Z", "2026-01-01T00:01Z"),
        ("* * * * *", "2036-06-01T12:34:56Z", "2036-06-01T12:34Z"),
        ("30 2 * * *", "2026-10-25T02:45+01:00", "2026-10-25T02:30+02:00"),
        ("30 2 * * *", "2026-03-29T12:00Z", "2026-03-29T03:00+02:00"),
        ("@every 1h", "2030-01-01T05:00:29Z", "2030-01-01T04:00:30Z"),
    ],
)
def test_after_downtime_only_the_latest_tick_counts(text, now, expected):
    assert latest(parse(text, "Europe/Paris", CREATED), CREATED, at(now)) == (expected and at(expected))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *((each, "five cron fields") for each in ("", "* * * *", "* * * * * *", "@reboot", "0 0 L * *")),
        *((each, "five cron fields") for each in ("R * * * *", "0 0 * * 1#2", "\u0665 * * * *")),
        *((each, "out of range") for each in ("60 * * * *", "*/0 * * * *", "0 0 30 2 *", "0 0 * abc *")),
        ("CRON_TZ=UTC * * * * *", "use spec.timeZone"),
        ("@every 59s", "from a minute"),
        ("@every soon", "not a duration"),
        ("1," * 200 + "1 * * * *", "longer than"),
    ],
)
def test_a_bad_schedule_is_named(text, words):
    with pytest.raises(InvalidSpec, match=f"^spec.schedule: .*{words}"):
        parse(text, "UTC", CREATED)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "+02:00", "../UTC", "x" * 300])
def test_a_bad_zone_is_named(zone):
    with pytest.raises(InvalidSpec, match=r"^spec\.timeZone: "):
        parse("@daily", zone, CREATED)
