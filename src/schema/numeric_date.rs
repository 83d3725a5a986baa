//! The forms in which applications keep dates in numbers.

/// Named by its digits: `c` counts centuries from 1900, and `ddd` the days of the year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumericDate(&'static str);

impl NumericDate {
    const FORMS: [&str; 9] =
        ["cyymmdd", "yyyymmdd", "yymmdd", "mmddyy", "ddmmyy", "mmddyyyy", "ddmmyyyy", "cyyddd", "yyyyddd"];

    pub(super) fn choices() -> [(&'static str, Self); 9] {
        Self::FORMS.map(|form| (form, Self(form)))
    }

    /// That of the column which shows the date.
    pub fn comment(self) -> String {
        format!("The date that the number holds as {}", self.0)
    }

    pub fn from_comment(comment: &str) -> Option<Self> {
        Self::FORMS.map(Self).into_iter().find(|form| form.comment() == comment)
    }

    pub fn digits(self) -> usize {
        self.0.len()
    }

    /// How many digits follow those of a part, such as `"mm"`, if the form has it.
    pub fn digits_after(self, part: &str) -> Option<usize> {
        self.0.rfind(part).map(|start| self.0.len() - start - part.len())
    }
}
