//! The days and hours in which releases may go forward.
//!
//! A window goes by the clock on the wall: it is open whenever that shows a time within it. So it
//! is an hour shorter or longer if daylight saving begins or ends inside it.

use jiff::civil::{self, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::api::penstock::WindowSpec;
use crate::base::{Refusal, Time, text};

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MINUTES_A_DAY: i16 = 24 * 60;
/// Daylight saving can skip a week's only opening.
const DAYS_AHEAD: usize = 16;

#[derive(Clone, Debug)]
pub struct Window {
    /// Whether it opens on each day, from Monday.
    days: [bool; 7],
    /// In minutes after midnight. An end before the start is on the next day.
    start: i16,
    end: i16,
    zone: TimeZone,
}

impl Window {
    pub fn parse(wire: &WindowSpec, field: &str) -> Result<Self, Refusal> {
        let invalid = |part: &str, written: &str, cure: &str| {
            let problem = format!("is {:?}", text::excerpt(written, 100));
            Refusal::invalid(&format!("{field}.{part}"), problem, cure)
        };
        let mut days = [wire.days.is_empty(); 7];
        for (index, written) in wire.days.iter().enumerate() {
            let cure = "write a day such as Mon, or a range such as Mon-Fri";
            let (first, last) = written.split_once(['-', '–']).unwrap_or((written, written));
            let (first, last) = (day(first).zip(day(last)))
                .ok_or_else(|| invalid(&format!("days[{index}]"), written, cure))?;
            (0..=(last + 7 - first) % 7).for_each(|ahead| days[(first + ahead) % 7] = true);
        }
        let time = |part: &str, written: &Option<String>, usual: i16| match written {
            Some(written) => minutes(written)
                .ok_or_else(|| invalid(part, written, "write a time from 00:00 to 24:00")),
            None => Ok(usual),
        };
        let (start, end) = (time("start", &wire.start, 0)?, time("end", &wire.end, MINUTES_A_DAY)?);
        if start == end || start == MINUTES_A_DAY {
            let cure = "end it at another time than it starts. For whole days, leave out both";
            return Err(invalid("start", wire.start.as_deref().unwrap_or("00:00"), cure));
        }
        let zone = TimeZone::get(wire.time_zone.trim()).ok().filter(|zone| !zone.is_unknown());
        let cure = "name a zone of the IANA database, such as Europe/Berlin or UTC";
        let zone = zone.ok_or_else(|| invalid("timeZone", &wire.time_zone, cure))?;
        Ok(Self { days, start, end, zone })
    }

    fn opens_on(&self, day: Weekday) -> bool {
        self.days[usize::from(day.to_monday_zero_offset().unsigned_abs())]
    }

    fn is_open(&self, at: Timestamp) -> bool {
        let wall = self.zone.to_datetime(at);
        let (day, minute) =
            (wall.weekday(), i16::from(wall.hour()) * 60 + i16::from(wall.minute()));
        let has_begun = self.opens_on(day) && minute >= self.start;
        if self.start < self.end {
            has_begun && minute < self.end
        } else {
            has_begun || self.opens_on(day.previous()) && minute < self.end
        }
    }

    /// The first moment from `from` on at which it is open.
    pub fn next_open(&self, from: Time) -> Option<Time> {
        let at = Timestamp::from_millisecond(from.unix_millis()).ok()?;
        if self.is_open(at) {
            return Some(from);
        }
        // It opens when the clock reaches its start, or jumps into it.
        let start = civil::Time::midnight().wrapping_add(self.start.minutes());
        let dates = self.zone.to_datetime(at).date().series(1.day()).take(DAYS_AHEAD);
        let starts = dates.filter(|date| self.opens_on(date.weekday())).flat_map(|date| {
            let start = self.zone.to_ambiguous_timestamp(date.to_datetime(start));
            [start.earlier(), start.later()]
        });
        let jumps = self.zone.following(at).take(2).map(|change| change.timestamp());
        let openings = starts.flatten().chain(jumps).filter(|it| *it > at && self.is_open(*it));
        openings.min().map(|it| Time::from_unix_millis(it.as_millisecond()))
    }

    /// As in `Mon 09:00 Europe/Berlin`.
    pub fn wall_clock(&self, time: Time) -> String {
        let at = Timestamp::from_millisecond(time.unix_millis()).unwrap_or_default();
        at.to_zoned(self.zone.clone()).strftime("%a %H:%M %Q").to_string()
    }
}

/// By three or more of its letters.
fn day(written: &str) -> Option<usize> {
    let written = written.trim().to_lowercase();
    DAYS.iter().position(|name| written.len() >= 3 && name.starts_with(&written))
}

fn minutes(written: &str) -> Option<i16> {
    let (hour, minute) = written.trim().split_once(':').filter(|(_, minute)| minute.len() == 2)?;
    let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?);
    let total = i16::from(hour) * 60 + i16::from(minute);
    (minute < 60 && total <= MINUTES_A_DAY).then_some(total)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn window(days: &str, start: &str, end: &str, zone: &str) -> Result<Window, Refusal> {
        let wire = WindowSpec {
            days: days.split_terminator(',').map(str::to_owned).collect(),
            start: Some(start.to_owned()),
            end: Some(end.to_owned()),
            time_zone: zone.to_owned(),
        };
        Window::parse(&wire, "w")
    }

    #[test]
    fn it_opens_by_the_clock_on_the_wall() {
        const BERLIN: &str = "Europe/Berlin";
        for (days, start, end, zone, from, opens) in [
            ("Mon-Fri", "09:00", "17:00", BERLIN, "2027-01-04T15:59:59Z", "2027-01-04T15:59:59Z"),
            ("Mon-Fri", "09:00", "17:00", BERLIN, "2027-01-08T16:00:00Z", "2027-01-11T08:00:00Z"),
            // Over the weekends on which daylight saving begins and ends.
            ("Mon-Fri", "9:00", "17:00", BERLIN, "2027-03-26T16:00:00Z", "2027-03-29T07:00:00Z"),
            ("monday", "09:00", "17:00", BERLIN, "2027-10-29T15:00:00Z", "2027-11-01T08:00:00Z"),
            // A start that the clock skips, and a whole window that it skips.
            ("Sun", "02:30", "04:00", BERLIN, "2027-03-28T00:00:00Z", "2027-03-28T01:00:00Z"),
            ("Sun", "02:10", "02:50", BERLIN, "2027-03-21T03:00:00Z", "2027-04-04T00:10:00Z"),
            // An hour that comes twice.
            ("Sun", "02:10", "02:50", BERLIN, "2027-10-31T00:55:00Z", "2027-10-31T01:10:00Z"),
            ("Sun", "01:00", "02:30", BERLIN, "2027-10-31T00:30:00Z", "2027-10-31T01:00:00Z"),
            // Across midnight, the day is that of the start.
            ("Fri", "22:00", "02:00", "UTC", "2027-01-09T01:59:00Z", "2027-01-09T01:59:00Z"),
            ("Fri", "22:00", "02:00", "UTC", "2027-01-08T01:00:00Z", "2027-01-08T22:00:00Z"),
            ("Fri", "22:00", "00:00", "UTC", "2027-01-09T00:00:00Z", "2027-01-15T22:00:00Z"),
            (
                "Sat-Mon",
                "00:00",
                "24:00",
                "Asia/Kolkata",
                "2027-01-04T18:30:00Z",
                "2027-01-08T18:30:00Z",
            ),
        ] {
            let found =
                window(days, start, end, zone).unwrap().next_open(Time::parse(from).unwrap());
            assert_eq!(found, Time::parse(opens), "{days} {start}-{end} from {from}");
        }
    }

    #[test]
    fn the_next_opening_is_the_first_open_minute() {
        let zones = ["America/Santiago", "Australia/Lord_Howe", "America/New_York"];
        let hours =
            [("00:00", "01:00"), ("23:30", "00:30"), ("02:15", "02:45"), ("01:45", "01:30")];
        for (zone, (start, end)) in zones.iter().flat_map(|zone| hours.map(|it| (zone, it))) {
            let window = window("Sat,Sun", start, end, zone).unwrap();
            let mut opening = None;
            // A year, backwards by the quarter of an hour.
            for quarter in (0..365 * 96).rev() {
                let time =
                    Time::from_unix_millis(1_798_761_600_000) + Duration::from_secs(900 * quarter);
                if window.is_open(Timestamp::from_millisecond(time.unix_millis()).unwrap()) {
                    opening = Some(time);
                } else if opening
                    .is_some_and(|it| quarter % 96 == 0 || it.since(time).as_secs() < 7200)
                {
                    assert_eq!(window.next_open(time), opening, "{zone} {start} from {time}");
                }
            }
            assert!(opening.is_some());
        }
    }

    #[test]
    fn a_mistake_names_its_field() {
        for (days, start, end, zone, said) in [
            ("Mo", "09:00", "17:00", "UTC", r#"w.days[0] is "Mo""#),
            ("Mon", "9am", "17:00", "UTC", r#"w.start is "9am""#),
            ("Mon", "09:00", "24:01", "UTC", r#"w.end is "24:01""#),
            ("Mon", "09:00", "09:00", "UTC", r#"w.start is "09:00": end it"#),
            ("Mon", "09:00", "17:00", "Berlin", r#"w.timeZone is "Berlin""#),
        ] {
            let refusal = window(days, start, end, zone).unwrap_err().to_string();
            assert!(refusal.starts_with(said), "{refusal}");
        }
    }
}
