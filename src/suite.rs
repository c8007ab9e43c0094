//! Named checks that pass or fail, and their JUnit form.

use crate::names::plain;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::fmt;
use std::io::Write;
use std::time::Duration;

pub enum Verdict {
    Passed,
    Failed(String),
    /// What was needed to judge it is missing.
    Unjudged(String),
}

pub struct Check {
    pub name: String,
    pub verdict: Verdict,
    pub time: Option<Duration>,
    /// What a pass should not hide.
    pub remark: Option<String>,
}

pub struct Suite {
    pub name: String,
    pub checks: Vec<Check>,
}

impl fmt::Display for Check {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        let name = plain(&self.name);
        match &self.verdict {
            Verdict::Passed => match &self.remark {
                Some(remark) => write!(to, "ok        {name} ({remark})"),
                None => write!(to, "ok        {name}"),
            },
            Verdict::Failed(why) => write!(to, "FAILED    {name}: {}", plain(why)),
            Verdict::Unjudged(why) => write!(to, "UNJUDGED  {name}: {}", plain(why)),
        }
    }
}

impl Suite {
    /// 0 if all passed, 1 if any failed, and otherwise 2.
    pub fn exit_code(&self) -> u8 {
        let is_unjudged =
            self.checks.iter().any(|check| matches!(check.verdict, Verdict::Unjudged(_)));
        if self.failures() > 0 { 1 } else { 2 * u8::from(is_unjudged) }
    }

    pub fn failures(&self) -> usize {
        self.checks.iter().filter(|check| matches!(check.verdict, Verdict::Failed(_))).count()
    }

    pub fn write_junit(&self, to: impl Write) -> anyhow::Result<()> {
        let case = |check: &Check| {
            let trouble = |kind, message: &str| {
                let mut status = TestCaseStatus::non_success(kind);
                status.set_message(plain(message));
                status
            };
            let status = match &check.verdict {
                Verdict::Passed => TestCaseStatus::success(),
                Verdict::Failed(why) => trouble(NonSuccessKind::Failure, why),
                Verdict::Unjudged(why) => trouble(NonSuccessKind::Error, why),
            };
            let mut case = TestCase::new(plain(&check.name), status);
            case.set_classname(self.name.as_str());
            case.time = check.time;
            case
        };
        let mut suite = TestSuite::new(self.name.as_str());
        suite.add_test_cases(self.checks.iter().map(case));
        let mut report = Report::new("cuwhy");
        report.add_test_suite(suite);
        Ok(report.serialize(to)?)
    }
}
