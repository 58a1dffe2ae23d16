// `seen` has a column for each classifier's negative result, then one for each positive result.
data {
  int P, J;
  matrix[P, 2 * J] seen;
  vector[P] count;
  vector[2 * J] totals;
}
parameters {
#include rates.stan
}
model {
  vector[2 * J] negative = log(append_row(specificity, 1 - specificity));
  vector[2 * J] evidence = log(append_row(1 - sensitivity, sensitivity)) - negative;
  target += sum(count) * log1m(prevalence) + dot_product(totals, negative);
  target += dot_product(count, log1p_exp(logit(prevalence) + seen * evidence));
#include rate_priors.stan
}
