//! How long a rate limit asks us to wait.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};

use super::transport::Reply;

/// `None` if the reply is not a rate limit. `refusals` counts the earlier ones for this request.
pub(crate) fn wait(reply: &Reply, pace: Duration, refusals: u32) -> Option<Duration> {
    if !matches!(reply.status.as_u16(), 403 | 429) {
        return None;
    }
    let text = |name: &str| reply.headers.get(name)?.to_str().ok();
    let number = |name: &str| text(name)?.trim().parse::<u64>().ok();
    let backing_off = pace * (1 << refusals);
    if let Some(seconds) = number("retry-after") {
        return Some(Duration::from_secs(seconds).max(backing_off));
    }
    if let (Some(0), Some(reset)) = (number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
        // The server's clock set the reset time, and ours may differ.
        let theirs = text("date").and_then(|date| DateTime::parse_from_rfc2822(date).ok());
        let now = theirs.map_or_else(|| DateTime::<Utc>::from(SystemTime::now()), |date| date.to_utc());
        let left = Duration::from_secs(reset.saturating_sub(now.timestamp().unsigned_abs()));
        return Some(left.saturating_add(backing_off));
    }
    (reply.status.as_u16() == 429 || reply.text.contains("rate limit")).then(|| backing_off * 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(status: u16, headers: &[(&'static str, &str)], text: &str, refusals: u32) -> Option<u64> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let (status, text) = (status.try_into().unwrap(), text.to_owned());
        let reply = Reply { status, headers: headers.collect(), text };
        wait(&reply, Duration::from_secs(1), refusals).map(|time| time.as_secs())
    }

    #[test]
    fn retry_after_comes_first_then_the_reset_then_a_doubling_minute() {
        let spent = [
            ("date", "Thu, 01 Jan 1970 00:01:40 GMT"),
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", "400"),
            ("retry-after", "7"),
        ];
        assert_eq!(seconds(403, &spent, "", 0), Some(7));
        assert_eq!(seconds(403, &spent[..3], "", 0), Some(301));
        assert_eq!(seconds(403, &[], "a secondary rate limit", 0), Some(60));
        assert_eq!(seconds(429, &[], "", 2), Some(240));
        assert_eq!(seconds(403, &[("x-ratelimit-remaining", "9")], "Resource not accessible", 0), None);
    }
}
