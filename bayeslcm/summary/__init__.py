"""Tables from the draws: error rates, and what they mean for decisions."""
