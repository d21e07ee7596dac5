"""Which case runs where and when, and what its verdicts add up to. No I/O, and no clock."""
