// The negative class is linear in the column totals, which leaves one product with the patterns.
data {
  int P, J;
  matrix[P, J] Y;
  vector[P] count;
  vector[2 * J] totals;
}
parameters {
#include rates.stan
}
model {
  real blank = logit(prevalence) + sum(log1m(sensitivity)) - sum(log(specificity));
  vector[P] log_odds = blank + Y * (logit(sensitivity) + logit(specificity));
  target += sum(count) * log1m(prevalence) + dot_product(totals, log(append_row(specificity, 1 - specificity)));
  target += dot_product(count, log1p_exp(log_odds));
#include rate_priors.stan
}
