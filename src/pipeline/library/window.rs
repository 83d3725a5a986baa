//! The hours of the day in which copies may begin.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Time;

#[derive(Clone, Copy, Debug)]
pub struct Window {
    opens: Time,
    closes: Time,
}

impl Window {
    pub(super) fn contains(self, time: Time) -> bool {
        match self.opens < self.closes {
            true => self.opens <= time && time < self.closes,
            false => self.opens <= time || time < self.closes,
        }
    }
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = |text: &str| Time::strptime("%H:%M", text.trim().replace("24:00", "00:00")).ok();
        let times = text.split_once('-').and_then(|(opens, closes)| time(opens).zip(time(closes)));
        times.map(|(opens, closes)| Self { opens, closes }).ok_or("write two times of day, such as 22:00-06:00")
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.opens.strftime("%H:%M"), self.closes.strftime("%H:%M"))
    }
}
